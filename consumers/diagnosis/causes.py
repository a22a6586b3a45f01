"""Each function recognises one cause from the symptoms. The first that does so decides."""

from collections.abc import Callable
from typing import NamedTuple

from consumers.diagnosis.symptoms import Symptoms
from consumers.lag.readings import Reading
from controlplane.wording import count, span

REBALANCE_STORM = 6
_RETRY_STORM = 0.25
"""Retries for each record that settles."""
_MARKEDLY = 1.5
_COMPUTING = 0.1

NEXT_STEPS = {
    "offset-reset": "Follow it on the reset's page.",
    "data-lost": "Find out what the deleted records were, then reset the group's offset.",
    "paused": "Follow the pause's resume plan.",
    "rebalance-storm": "Look for instances that restart, or that outlast the poll interval.",
    "consumer-down": "Start it, and read the last instance's log for why it ended.",
    "stuck-record": "Look at that record. Fix what it needs, or send it to the dead-letter topic.",
    "held": "Do what the instance's message says.",
    "slow-dependency": "Check what the handler calls. More concurrency would only add to its load.",
    "commits-stuck": "Check the group's coordinator and ACLs. A restart would repeat that work.",
    "open-transaction": "Find the producer that has not committed. The consumer is not at fault.",
    "retry-storm": "Read the errors in its log. Pause it if the retries are doing harm.",
    "slow-fetch": "Check the brokers, the network, client quotas and `fetchMinBytes`.",
    "slow-handler": "Profile the handler, or go back to the last version. Then add processes.",
    "hot-partition": "More instances will not help. Run by key, or spread the producer's keys.",
    "more-traffic": "Add instances or concurrency, if what is downstream can take it.",
    "catching-up": "Wait, and watch that the lag keeps falling.",
    "parked-keys": "Replay the missing event, or skip the gap.",
    "idle-members": "Run fewer instances, or add partitions.",
    "unclear": "Compare the charts with the time before it began, and read the consumer's log.",
}

_REPORTED = {
    "stopped": "stuck-record",
    "stuck": "stuck-record",
    "retrying": "stuck-record",
    "commits": "commits-stuck",
    "outage": "slow-dependency",
    "fetch": "slow-fetch",
}


class Finding(NamedTuple):
    cause: str
    sentence: str
    evidence: tuple[str, ...] = ()
    is_reported: bool = False


def diagnose(symptoms: Symptoms) -> Finding | None:
    """None when nothing is wrong."""
    checks = (*_WHATEVER_THE_LAG, *(_WHEN_BEHIND if symptoms.late else ()), *_OTHERWISE)
    found = next(filter(None, (check(symptoms) for check in checks)), None)
    if found and symptoms.late:
        return found._replace(evidence=(*found.evidence, *_lag(symptoms)))
    return found


def _lag(s: Symptoms) -> tuple[str, str]:
    return (
        f"The lag is {count(s.lag, 'record')}; the oldest, on {_name(s.late[0])}, has waited "
        f"{span(s.late[0].waited)}.",
        f"In all, {_rate(s.arriving)} arrive, and {s.leaving:,.1f} are committed.",
    )


def _being_reset(s: Symptoms) -> Finding | None:
    return Finding("offset-reset", s.reset) if s.reset else None


def _rereading(s: Symptoms) -> Finding | None:
    if any((r.topic, r.partition) not in s.rereading or _is_still(r, s) for r in s.late):
        return None
    return Finding("offset-reset", "It is reading records again, after a reset.")


def _data_lost(s: Symptoms) -> Finding | None:
    if not (lost := [reading for reading in s.readings if reading.lost]):
        return None
    records = count(sum(reading.lost for reading in lost), "record")
    evidence = (
        f"{_name(r)} starts at {r.start:,}, and the commit is {r.committed:,}." for r in lost
    )
    sentence = f"Retention deleted {records} before they were read."
    return Finding("data-lost", sentence, tuple(evidence)[:5])


def _all_paused(s: Symptoms) -> Finding | None:
    return None if s.active else _paused(s)


def _paused(s: Symptoms) -> Finding | None:
    return Finding("paused", s.pause) if s.pause else None


def _rebalance_storm(s: Symptoms) -> Finding | None:
    if s.rebalances < REBALANCE_STORM:
        return None
    sentence = f"The group keeps rebalancing: {s.rebalances} times in five minutes."
    return Finding("rebalance-storm", sentence, (f"It has {count(len(s.members), 'member')} now.",))


def _consumer_down(s: Symptoms) -> Finding | None:
    # A consumer that assigns its own partitions has no members, and commits all the same.
    has_run = any(reading.committed is not None for reading in s.readings)
    is_committing = any(r.leaving and r.still_for < min(s.limit, 30) for r in s.readings)
    if s.members or not has_run or s.problems or (is_committing and not s.is_managed):
        return None
    waiting = f", and the lag is {count(s.lag, 'record')}" if s.lag else ""
    return Finding("consumer-down", f"No instance is running{waiting}.", ("The group is empty.",))


def _reported(s: Symptoms) -> Finding | None:
    """What an instance has said itself needs no inference."""
    harmless = ("gap", "revision") if s.members else ("gap",)  # Other keys and revisions go on.
    problems = [problem for problem in s.problems if problem.kind not in harmless]
    if not problems:
        return None
    first, *others = problems
    cause = _REPORTED.get(first.kind, "held")
    if first.kind == "outage" and s.work and s.work.retries and not s.work.outages:
        cause = "retry-storm"  # The breaker has opened on errors that nobody has classified.
    more = f" And {count(len(others), 'more problem')}." if others else ""
    return Finding(cause, first.summary + more, is_reported=True)


def _open_transaction(s: Symptoms) -> Finding | None:
    held = max(s.active, key=lambda reading: reading.hidden_for, default=None)
    if held is None or held.hidden_for <= s.limit:
        return None
    return Finding(
        "open-transaction",
        f"A producer's transaction has been open on {_name(held)} for {span(held.hidden_for)}, "
        f"and hides {count(held.hidden, 'record')}.",
        (f"The consumer may not read past offset {held.end:,} until it ends.",),
    )


def _commits_stuck(s: Symptoms) -> Finding | None:
    if s.work is None:
        return None
    for reading in s.late:
        unsettled = s.work.unsettled.get((reading.topic, reading.partition))
        if _is_still(reading, s) and unsettled is not None and unsettled * 2 < (reading.lag or 0):
            return Finding(
                "commits-stuck",
                f"Records are handled, but {_name(reading)} has not been committed for "
                f"{span(reading.still_for)}.",
                (
                    f"Its owner has {unsettled:,} left to do; the broker counts {reading.lag:,}.",
                    f"Commits that have just failed: {s.work.failed_commits:,}.",
                ),
            )
    return None


def _slow_fetch(s: Symptoms) -> Finding | None:
    work = s.work
    if work is None or work.poll_idle < 0.7 or work.busy > 0.3:
        return None
    if any(work.in_flight.get((reading.topic, reading.partition), 1) for reading in s.late):
        return None
    return Finding(
        "slow-fetch",
        "Records wait at the broker while the handlers are idle: fetching is slow.",
        (
            f"Instances wait for Kafka {work.poll_idle:.0%} of the time, with nothing in hand.",
            f"The slowest broker answers in {work.fetch_seconds * 1000:,.0f} ms.",
        ),
    )


def is_retry_storm(retries_per_second: float, settled_per_second: float) -> bool:
    return retries_per_second >= max(1, settled_per_second * _RETRY_STORM)


def _retry_storm(s: Symptoms) -> Finding | None:
    retries, settled = (s.work.retries, s.work.settled) if s.work else (s.retrying, s.leaving)
    if not is_retry_storm(retries, settled):
        return None
    if s.work and s.work.outages * 2 > retries:
        sentence = f"A dependency keeps failing: {_rate(s.work.outages)} time out or are refused."
        return Finding("slow-dependency", sentence, (f"{_rate(settled)} settle.",))
    return Finding("retry-storm", f"{_rate(retries)} are retried, while {_rate(settled)} settle.")


def _stuck_record(s: Symptoms) -> Finding | None:
    """With no word from an instance, a partition that stands still while others move."""
    still = [reading for reading in s.late if _is_still(reading, s) and reading.owner]
    moving = [reading for reading in s.active if reading.leaving and not _is_still(reading, s)]
    if not still or not (s.work or (moving and len(still) <= len(moving))):
        return None
    reading = still[0]
    return Finding(
        "stuck-record",
        f"{_name(reading)} has been stuck at offset {reading.committed:,} for "
        f"{span(reading.still_for)}.",
        (f"{reading.owner} owns it. Other partitions that are moving: {len(moving)}.",),
    )


def _slower(s: Symptoms) -> Finding | None:
    work, usual = s.work, s.usual.handler_ms or s.declared_ms
    if not (work and work.handler_ms and usual and work.handler_ms > max(usual * 2, 1)):
        return None
    against = "usually" if s.usual.handler_ms else "declared"
    times = f"{work.handler_ms:,.1f} ms a record, {against} {usual:,.1f}"
    cpu = f"Handlers use {work.cpu:.0%} of a core."
    if work.cpu >= _COMPUTING:
        return Finding("slow-handler", f"The handler has slowed, in its own code: {times}.", (cpu,))
    return Finding("slow-dependency", f"The handler waits on something slow: {times}.", (cpu,))


def _hot_partition(s: Symptoms) -> Finding | None:
    hot = max(s.late, key=lambda reading: reading.lag or 0)
    others = [r for r in s.active if r.topic == hot.topic and r is not hot]
    if not others or (hot.lag or 0) < 0.8 * s.lag or _is_still(hot, s):
        return None
    # After a burst, the skew shows only in what is being worked off.
    own, *rest = (max(r.arriving or 0, r.leaving or 0) for r in (hot, *others))
    mean = sum(rest) / len(rest)
    if own <= 2 * mean:
        return None
    ending = f" It should catch up in {span(hot.catch_up)}." if hot.catch_up else ""
    return Finding(
        "hot-partition",
        f"{_name(hot)} is hot: it has {(hot.lag or 0) / s.lag:.0%} of the lag, "
        f"and is {span(hot.waited)} behind.",
        (f"It carries {_rate(own)}, and each of the others {mean:,.1f}.{ending}",),
    )


def _more_traffic(s: Symptoms) -> Finding | None:
    usual = s.usual.arriving
    if usual is None or s.arriving <= max(usual * _MARKEDLY, s.leaving) or not s.leaving:
        return None
    sentence = (
        f"Traffic has risen to {_rate(s.arriving)}, from {usual:,.1f}: more than it can take."
    )
    handler = s.work and s.work.handler_ms
    return Finding(
        "more-traffic", sentence, (f"A record takes {handler:,.1f} ms.",) if handler else ()
    )


def _catching_up(s: Symptoms) -> Finding | None:
    if s.leaving <= s.arriving * 1.1 or any(_is_still(reading, s) for reading in s.late):
        return None
    left = span(s.lag / (s.leaving - s.arriving))
    return Finding("catching-up", f"It is working off a backlog, and should be done in {left}.")


def _unclear(s: Symptoms) -> Finding:
    behind = f"It is {span(s.late[0].waited)} behind, and the evidence cannot tell"
    if all(_is_still(reading, s) for reading in s.late):
        sentence = f"{behind} a stuck record from failing commits: its offsets are not moving."
    elif s.work is None:
        sentence = f"{behind} a slow handler from a slow dependency or fetch: it reports nothing."
    else:
        sentence = f"{behind} why: neither its traffic nor its handler is known to have changed."
    return Finding("unclear", sentence)


def _parked_keys(s: Symptoms) -> Finding | None:
    keys, records = s.parked
    if not keys:
        return None
    waiting = f"with {count(records, 'record')} waiting"
    return Finding("parked-keys", f"{count(keys, 'key')} parked behind a missing event, {waiting}.")


def _idle_members(s: Symptoms) -> Finding | None:
    owned = [reading for reading in s.readings if reading.owner]
    partitions = max((r.partition + 1 for r in owned), default=0)
    idle = len(s.members) - len({reading.owner for reading in owned})
    if not owned or len(owned) < len(s.readings) or len(s.members) <= partitions or idle <= 0:
        return None
    sentence = f"Of {len(s.members)} members, {idle} idle: there are more than partitions."
    return Finding("idle-members", sentence)


def _is_still(reading: Reading, s: Symptoms) -> bool:
    return reading.still_for > s.limit


def _name(reading: Reading) -> str:
    return f"{reading.topic}[{reading.partition}]"


def _rate(per_second: float) -> str:
    return f"{per_second:,.{1 if per_second < 10 else 0}f} records a second"


_Check = Callable[[Symptoms], Finding | None]
_WHATEVER_THE_LAG: tuple[_Check, ...] = (
    *(_being_reset, _data_lost, _all_paused, _rebalance_storm, _consumer_down, _reported),
    _open_transaction,
)
_WHEN_BEHIND: tuple[_Check, ...] = (
    *(_commits_stuck, _slow_fetch, _retry_storm, _stuck_record, _slower, _rereading),
    *(_hot_partition, _more_traffic, _catching_up, _unclear),
)
_OTHERWISE: tuple[_Check, ...] = (_retry_storm, _parked_keys, _paused, _idle_members)
