"""The problems that a consumer's running instances report now."""

from dataclasses import dataclass
from typing import NamedTuple

from consumers.registry.models import Consumer
from towpath.wire.report import Problem

_KINDS = (
    *("stopped", "out-of-range", "unwritable", "kafka", "commits", "outage", "stuck", "retrying"),
    *("fetch", "revision", "gap"),
)
"""In order of urgency: first those that never pass by themselves. A newer runtime's come before."""

_SKIPPABLE = ("stopped", "stuck", "retrying", "gap")

_STATES = {"revision": "outdated", "gap": "parked"}
"""These hold no partition up: the last revision goes on, and so do other keys."""


@dataclass(frozen=True)
class Trouble:
    """One problem, and every instance that reports it."""

    problem: Problem
    instances: list[str]
    skippable: tuple[str, int, int] | None
    """The topic, partition and offset of the record, if a skip would get past it."""

    @property
    def state(self) -> str:
        return _STATES.get(self.problem.kind, "held")


class Parking(NamedTuple):
    keys: int
    records: int


def parking_of(consumer: Consumer) -> Parking | None:
    """None while no instance says. Each counts for its own partitions, and names only a few."""
    reported = (i.report.gauges for i in consumer.instances.all() if i.is_live)
    if not (gauges := [found for found in reported if "parked_keys" in found]):
        return None
    return Parking(*(sum(int(g.get(f"parked_{n}", 0)) for g in gauges) for n in Parking._fields))


def troubles_of(consumer: Consumer) -> list[Trouble]:
    """The most urgent first, and of those the oldest."""
    live = (instance for instance in consumer.instances.all() if instance.is_live)
    reported = [(problem, i.name) for i in live for problem in i.report.problems]
    troubles: dict[tuple[object, ...], Trouble] = {}
    for problem, name in sorted(reported, key=lambda pair: (_rank(pair[0]), pair[0].since)):
        key = (problem.kind, problem.summary, problem.topic, problem.partition, problem.offset)
        trouble = troubles.setdefault(key, Trouble(problem, [], _skippable(consumer, problem)))
        trouble.instances.append(name)
    return list(troubles.values())


def _skippable(consumer: Consumer, problem: Problem) -> tuple[str, int, int] | None:
    match problem:
        case Problem(topic=str(topic), partition=int(number), offset=int(offset)):
            if problem.kind in _SKIPPABLE and topic in consumer.definition.subscribed_topics:
                return topic, number, offset
    return None


def _rank(problem: Problem) -> int:
    return _KINDS.index(problem.kind) if problem.kind in _KINDS else -1
