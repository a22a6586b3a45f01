"""A group's partitions and members, laid out for a page."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from consumers.lag.models import Group
from consumers.lag.readings import TRICKLE, Reading, known_sum

_ROWS = 12
_SHADES = 4


class Cell(NamedTuple):
    reading: Reading
    shade: int | None
    """From 0 for no lag to 4 for the most. None is unknown."""


@dataclass(frozen=True)
class Partitions:
    rows: list[Reading]
    count: int
    scale: int
    heat: list[tuple[str, list[Cell]]]
    """By topic. Empty if they are few enough to take in as a table."""


class Holding(NamedTuple):
    members: int
    """More than one where clients share a name."""
    partitions: int
    lag: int | None


def partitions_of(group: Group, sources: list[str], *, in_full: bool) -> Partitions:
    """Retry and replay partitions show only if they lag. Of many, the table has the worst."""
    readings = [r for r in group.readings if r.topic in sources or r.lag != 0]
    scale = max([TRICKLE, *(reading.lag or 0 for reading in readings)])
    if len(readings) <= _ROWS:
        return Partitions(readings, len(readings), scale, heat=[])
    heat = [
        (topic, [Cell(reading, _shade(reading, scale)) for reading in own])
        for topic, own in groupby(readings, key=lambda reading: reading.topic)
    ]
    rows = readings if in_full else _worst(readings)
    return Partitions(rows, len(readings), scale, heat)


def holdings_of(group: Group, sources: list[str]) -> dict[str, Holding]:
    """By client id."""
    lags: dict[str, list[int | None]] = {member: [] for member in group.members}
    for reading in group.readings:
        if reading.owner in lags and reading.topic in sources:
            lags[reading.owner].append(reading.lag)
    members = Counter(group.members)
    return {name: Holding(members[name], len(own), known_sum(own)) for name, own in lags.items()}


def _shade(reading: Reading, scale: int) -> int | None:
    return None if reading.lag is None else -(-reading.lag * _SHADES // scale)


def _worst(readings: list[Reading]) -> list[Reading]:
    """Those with the most records, and then the oldest: the two need not be the same."""
    most = sorted(readings, key=lambda r: (r.lost, r.lag or 0, r.lag is None), reverse=True)
    oldest = sorted(most[_ROWS // 2 :], key=lambda reading: -int(reading.waited))
    return [*most[: _ROWS // 2], *oldest][:_ROWS]
