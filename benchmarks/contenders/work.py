"""What every Python contender shares: its orders, the event, and the handlers' work."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec

ORDERS = json.loads(os.environ["BENCH_ORDERS"])
IO_SECONDS = 0.01

LIBRDKAFKA = {"fetch.queue.backoff.ms": 10}
"""The default, a second, leaves a quick consumer waiting for most of its time."""


class Event(msgspec.Struct, rename="camel"):
    event_id: str
    event_type: str
    account_id: str
    sequence: int
    amount: int
    note: str


decode = msgspec.json.Decoder(Event).decode


class Tally:
    """Tally.java does the same."""

    __slots__ = ("first", "last", "out_of_order", "seen")

    def __init__(self) -> None:
        self.seen: defaultdict[str, int] = defaultdict(int)
        self.out_of_order = 0
        self.first = self.last = 0.0

    def note(self, event: Event) -> None:
        self.last = time.time()
        if not self.first:
            self.first = self.last
        self.seen[event.account_id] += 1
        if self.seen[event.account_id] != event.sequence:
            self.out_of_order += 1

    def note_all(self, events: Iterable[Event]) -> None:
        self.first = self.first or time.time()
        seen = self.seen
        for event in events:
            seen[event.account_id] += 1
            if seen[event.account_id] != event.sequence:
                self.out_of_order += 1
        self.last = time.time()

    def save(self) -> None:
        totals = {
            "handled": sum(self.seen.values()),
            "out_of_order": self.out_of_order,
            "first": self.first,
            "last": self.last,
        }
        Path(f"{os.getpid()}.tally").write_text(json.dumps(totals))


tally = Tally()


def note_delay(event: Event) -> None:
    """For events whose amount is when they were sent, in nanoseconds."""
    delay = time.time_ns() - event.amount
    with Path("delays").open("a") as delays:
        print(delay, file=delays)
