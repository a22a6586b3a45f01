"""Names the record that has held each partition's commit back by failing, so that on-call can
look at it and skip it."""

from collections.abc import Iterable

from towpath.runtime.accounting import describe
from towpath.runtime.problems import Problems
from towpath.runtime.record import Record
from towpath.runtime.result import Failure
from towpath.runtime.scheduler import Partition


class Blockers:
    """The engine's lock guards it."""

    def __init__(self, problems: Problems, after_seconds: float) -> None:
        self._problems, self._after_seconds = problems, after_seconds
        self._waiting: dict[Partition, dict[Record, tuple[float, str]]] = {}
        """Since when each record has failed, and with what. The oldest comes first."""

    def waits(self, partition: Partition, failure: Failure) -> None:
        if (since := failure.record.failing_since) is not None:
            waiting = self._waiting.setdefault(partition, {})
            waiting[failure.record] = since, describe(failure.error)

    def forget(self, partition: Partition, records: Iterable[Record]) -> None:
        if waiting := self._waiting.get(partition):
            for record in records:
                if waiting.pop(record, None):
                    self._problems.clear("retrying", record.source.address, about=record)
            if not waiting:
                del self._waiting[partition]

    def remove(self, partition: Partition) -> None:
        self._waiting.pop(partition, None)

    def report(self, now: float) -> None:
        for waiting in self._waiting.values():
            record, (since, error) = next(iter(waiting.items()))
            if now - since > self._after_seconds:
                summary = (
                    f"{record!r} has failed for over {self._after_seconds:g} s with {error}, and "
                    "holds its partition's commit back. Fix the cause, or skip it."
                )
                self._problems.raise_at("retrying", summary, record, about=record)
