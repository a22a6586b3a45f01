"""Carries a partition's history from one reading to the next.

A reading of a partition where nothing waits or moves stays equal, so that it is not written again.
"""

from msgspec.structs import replace

from consumers.lag.readings import Head, Reading

_MAX_MARKS = 32
_RATE_SECONDS = 15
_TRAIL_SECONDS = 5
_VAGUE_SECONDS = 10


def advance(previous: Reading | None, reading: Reading, then: float, now: float) -> Reading:
    """`previous` was read at `then`, and `reading` holds only what the broker says `now`."""
    if previous is None or _is_rewound(previous, reading):
        return _with_marks(reading, now)
    if reading.end is None:
        return replace(reading, marks=previous.marks, came_after=previous.came_after)
    reading = replace(
        reading,
        marks=previous.marks,
        came_after=then if previous.lag == 0 else previous.came_after,
        head=previous.head if _holds(previous.head, reading) else None,
    )
    reading = _with_rates(previous, _with_marks(reading, now), then, now)
    is_still = reading.lag and previous.lag and reading.committed == previous.committed
    is_held = reading.hidden and previous.hidden and reading.end == previous.end
    return replace(
        reading,
        still_for=previous.still_for + now - then if is_still else 0,
        hidden_for=previous.hidden_for + now - then if is_held else 0,
    )


def wants_head(reading: Reading) -> bool:
    """Whether a fetch would add anything: the record's age, or that there is no record."""
    if not reading.lag or (reading.head and reading.head.is_record):
        return False
    if reading.came_after is None or reading.still_for:
        return True
    return reading.marks[0][0] - reading.came_after > _VAGUE_SECONDS


def with_head(reading: Reading, head: Head, now: float) -> Reading:
    since = reading.head.since if reading.head else head.since
    reading = _with_marks(replace(reading, head=replace(head, since=since)), now)
    return reading if reading.lag else replace(reading, still_for=0)


def with_retention(reading: Reading, seconds: float | None, now: float) -> Reading:
    if seconds is None or not reading.lag:
        return reading
    # The broker goes by the stamp, whenever the record came.
    stamp = reading.head.stamp if reading.head else None
    age = reading.waited if stamp is None else max(reading.waited, now - stamp)
    return replace(reading, retention_left=max(0, seconds - age))


def _is_rewound(previous: Reading, reading: Reading) -> bool:
    """After a reset, or once the topic is made again, the history is of other records."""
    pairs = ((previous.end, reading.end), (previous.committed, reading.committed))
    return any(old is not None and new is not None and new < old for old, new in pairs)


def _holds(head: Head | None, reading: Reading) -> bool:
    if head is None or reading.committed is None:
        return False
    return max(reading.committed, reading.start or 0) <= head.offset


def _with_marks(reading: Reading, now: float) -> Reading:
    if not reading.lag or reading.end is None or reading.position is None:
        return replace(reading, marks=(), came_after=None)
    passed = [at for at, end in reading.marks if end <= reading.position]
    marks = [(at, end) for at, end in reading.marks if end > reading.position and at < now]
    if len(marks) > 1 and marks[-2][1] == reading.end:
        marks.pop()  # Of the looks that saw one end, the first and the latest say everything.
    marks.append((now, reading.end))
    if len(marks) > _MAX_MARKS:
        # Dropping the mark with the closest neighbours keeps the rest evenly spread.
        del marks[min(range(1, _MAX_MARKS), key=lambda i: marks[i + 1][0] - marks[i - 1][0])]
    return replace(reading, marks=tuple(marks), came_after=max(passed, default=reading.came_after))


def _with_rates(previous: Reading, reading: Reading, then: float, now: float) -> Reading:
    if previous.end is None or reading.end is None or now <= then:
        return reading
    rested = _RATE_SECONDS if previous.arriving == 0 else 0
    trail = list(previous.trail) or [(then - rested, previous.end, previous.committed)]
    while len(trail) > 1 and now - trail[1][0] >= _RATE_SECONDS:
        del trail[0]
    at, end, committed = trail[0]
    if now - trail[-1][0] >= _TRAIL_SECONDS:
        trail.append((now, reading.end, reading.committed))
    is_resting = (end, committed) == (reading.end, reading.committed) and now - at >= _RATE_SECONDS
    leaving = None
    if committed is not None and reading.committed is not None:
        leaving = round((reading.committed - committed) / (now - at), 3)
    if is_resting:
        trail = []
    arriving = round((reading.end - end) / (now - at), 3)
    return replace(reading, trail=tuple(trail), arriving=arriving, leaving=leaving)
