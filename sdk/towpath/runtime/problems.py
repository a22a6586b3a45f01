"""What is holding an instance back now. Each is told once when it begins."""

import threading
from collections.abc import Hashable

from towpath.runtime.clock import Clock
from towpath.runtime.record import Address, Record
from towpath.runtime.signals import Signals
from towpath.wire.report import Problem

MOST_OF_A_KIND = 20


class Problems:
    """A problem is known by its kind, its partition if it has one, and what it is `about`."""

    def __init__(self, signals: Signals, clock: Clock) -> None:
        self._signals, self._clock = signals, clock
        self._lock = threading.Lock()
        self._open: dict[tuple[str, Address | None, Hashable], Problem] = {}

    def raise_(
        self,
        kind: str,
        summary: str,
        address: Address | None = None,
        *,
        offset: int | None = None,
        about: Hashable = None,
    ) -> None:
        topic, partition = address or (None, None)
        with self._lock:
            if (kind, address, about) in self._open:
                return
            if sum(key[0] == kind for key in self._open) >= MOST_OF_A_KIND:
                return
            self._open[kind, address, about] = Problem(
                kind=kind,
                summary=summary[:2000],
                since=self._clock.datetime(),
                topic=topic,
                partition=partition,
                offset=offset,
            )
        self._signals.event("breaker-opened" if kind == "outage" else "problem", summary)

    def raise_at(self, kind: str, summary: str, record: Record, *, about: Hashable = None) -> None:
        self.raise_(kind, summary, record.source.address, offset=record.place, about=about)

    def clear(self, kind: str, address: Address | None = None, *, about: Hashable = None) -> None:
        with self._lock:
            if self._open.pop((kind, address, about), None) is None:
                return
        if kind == "outage":
            self._signals.event("breaker-closed", "The breaker has closed: records flow again.")
        self._signals.news.set()

    def clear_at(self, address: Address) -> None:
        with self._lock:
            self._open = {key: found for key, found in self._open.items() if key[1] != address}

    def now(self) -> list[Problem]:
        with self._lock:
            return list(self._open.values())
