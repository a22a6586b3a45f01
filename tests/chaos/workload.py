"""Seeded account events, a few of them poison, and the thread that keeps them flowing."""

import itertools
import json
import random
import threading
from collections import Counter, defaultdict
from typing import NamedTuple

from confluent_kafka import Producer

NUMBER_HEADER = "chaos-number"
"""Names the event in every copy of its record, even one whose value cannot be read."""
CURED_HEADER = "chaos-cured"
"""On a replay, it stands for the fix that lets the handler take the event."""
ACCOUNTS = [f"account-{n}" for n in range(500)]

_REPEATED, _LATE, _FARTHEST = 0.01, 0.005, 1500
_PER_THOUSAND = {"plain": 988, "slow": 4, "flaky": 4, "undecodable": 1, "rejected": 2, "failing": 1}
_KINDS = list(Counter(_PER_THOUSAND).elements())
_TRICKLE_SECONDS = 0.01


class Event(NamedTuple):
    number: int
    """Its place among the records sent. An event that is sent twice has two."""
    account: str
    sequence: int
    amount: int
    kind: str

    @property
    def is_poison(self):
        return self.kind in ("undecodable", "rejected", "failing")

    @property
    def key(self):
        return self.account.encode()

    @property
    def value(self):
        event_id = f"{self.account}/{self.sequence}"
        text = json.dumps({"eventId": event_id, **self._asdict()}).encode()
        return b"\xff" + text[:-9] if self.kind == "undecodable" else text


def account_events(seed):
    """Endless. Each thousand holds every kind, so that a short round meets them all.

    Bytes that no fix could make readable take no sequence number, so they leave no gap.
    """
    rng, sequences, number = random.Random(seed), Counter(), 0
    while True:
        for kind in rng.sample(_KINDS, len(_KINDS)):
            account = rng.choice(ACCOUNTS)
            sequences[account] += kind != "undecodable"
            yield Event(number, account, sequences[account], rng.randint(-500, 1000), kind)
            number += 1


class Mishaps:
    """A producer that sends some events twice, and some after later ones of their key."""

    def __init__(self, events, seed):
        self._events, self._rng = events, random.Random(f"mishaps {seed}")
        self._held = defaultdict(list)

    def __iter__(self):
        for event in self._events:
            luck = self._rng.random()
            if luck < _LATE + _REPEATED:
                self._held[event.number + self._rng.randint(0, _FARTHEST)].append(event)
            self._held[event.number] += [] if luck < _LATE else [event]
            yield from self._due(event.number)

    def _due(self, number):
        """One at a time, so that `rest` knows what is still owed."""
        while self._held[number]:
            yield self._held[number].pop()
        del self._held[number]

    def rest(self):
        return list(itertools.chain.from_iterable(self._held.values()))


def open_producer(bootstrap):
    return Producer(
        {
            "bootstrap.servers": bootstrap,
            "enable.idempotence": True,
            "queue.buffering.max.messages": 0,
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
    )


class Feeder:
    """Sends a steady trickle, whatever is broken, and a burst whenever `target` is raised."""

    def __init__(self, bootstrap, topic, seed, *, has_mishaps):
        self.sent = []
        self.target = 0
        self._topic, events = topic, account_events(seed)
        self._mishaps = Mishaps(events, seed)
        self._events = iter(self._mishaps) if has_mishaps else events
        self._producer = open_producer(bootstrap)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def undelivered(self):
        return len(self._producer)

    def finish(self):
        self.close()
        for event in self._mishaps.rest():
            self._send(event)
        assert self._producer.flush(60) == 0, "The broker did not take every event"

    def close(self):
        self._closed.set()
        self._thread.join()

    def _run(self):
        while not self._closed.wait(_TRICKLE_SECONDS) or len(self.sent) < self.target:
            for _ in range(max(1, self.target - len(self.sent))):
                self._send(next(self._events))
            self._producer.poll(0)

    def _send(self, event):
        self.sent.append(event := event._replace(number=len(self.sent)))
        headers = {NUMBER_HEADER: str(event.number)}
        self._producer.produce(self._topic, event.value, event.key, headers=headers)
