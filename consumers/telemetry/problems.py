"""The problems that a consumer's running instances report now."""

from dataclasses import dataclass

from consumers.registry.models import Consumer
from towpath.wire.report import Problem

_KINDS = ("stopped", "out-of-range", "unwritable", "kafka", "outage", "stuck", "revision")
"""In order of urgency: first those that never pass by themselves. A newer runtime's come before."""


@dataclass(frozen=True)
class Trouble:
    """One problem, and every instance that reports it."""

    problem: Problem
    instances: list[str]
    skippable: tuple[str, int, int] | None
    """The topic, partition and offset of the record, if a skip would get past it."""

    @property
    def state(self) -> str:
        """A revision that cannot run holds nothing up: the one before it goes on."""
        return "outdated" if self.problem.kind == "revision" else "held"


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
        case Problem(kind="stopped", topic=str(topic), partition=int(number), offset=int(offset)):
            if topic in consumer.definition.subscribed_topics:
                return topic, number, offset
    return None


def _rank(problem: Problem) -> int:
    return _KINDS.index(problem.kind) if problem.kind in _KINDS else -1
