"""Seeded account events, a few of them poison, and the thread that keeps them flowing."""

import json
import random
import threading
from collections import Counter
from typing import NamedTuple

from confluent_kafka import Producer

NUMBER_HEADER = "chaos-number"
"""Names the event in every copy of its record, even one whose value cannot be read."""

_ACCOUNTS = 500
_PER_THOUSAND = {"plain": 988, "slow": 4, "flaky": 4, "undecodable": 1, "rejected": 2, "failing": 1}
_KINDS = list(Counter(_PER_THOUSAND).elements())
_TRICKLE_SECONDS = 0.01


class Event(NamedTuple):
    number: int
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
        text = json.dumps({"eventId": f"event-{self.number}", **self._asdict()}).encode()
        return b"\xff" + text[:-9] if self.kind == "undecodable" else text


def account_events(seed):
    """Endless. Each thousand holds every kind, so that a short round meets them all."""
    rng, sequences, number = random.Random(seed), Counter(), 0
    accounts = [f"account-{n}" for n in range(_ACCOUNTS)]
    while True:
        for kind in rng.sample(_KINDS, len(_KINDS)):
            account = rng.choice(accounts)
            sequences[account] += 1
            yield Event(number, account, sequences[account], rng.randint(-500, 1000), kind)
            number += 1


class Feeder:
    """Sends a steady trickle, whatever is broken, and a burst whenever `target` is raised."""

    def __init__(self, bootstrap, topic, seed):
        self.sent = []
        self.target = 0
        self._topic, self._events = topic, account_events(seed)
        self._producer = Producer(
            {
                "bootstrap.servers": bootstrap,
                "enable.idempotence": True,
                "queue.buffering.max.messages": 0,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self):
        self.close()
        assert self._producer.flush(60) == 0, "The broker did not take every event"

    def close(self):
        self._closed.set()
        self._thread.join()

    def _run(self):
        while not self._closed.wait(_TRICKLE_SECONDS) or len(self.sent) < self.target:
            for _ in range(max(1, self.target - len(self.sent))):
                self.sent.append(event := next(self._events))
                headers = {NUMBER_HEADER: str(event.number)}
                self._producer.produce(self._topic, event.value, event.key, headers=headers)
            self._producer.poll(0)
