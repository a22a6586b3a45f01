"""Plays on-call: sends each dead letter that can be cured to the replay topic, a little later."""

import threading

from tests.chaos.workload import CURED_HEADER, open_producer

_ROUND_SECONDS = 0.25


class Replayer:
    def __init__(self, bootstrap, witness, events, replay_topic, dead_letter_topic):
        self._witness, self._events = witness, events
        self._replay_topic, self._dead_letter_topic = replay_topic, dead_letter_topic
        self._producer = open_producer(bootstrap)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def has_caught_up(self):
        """Whether the witness has seen a replay for each dead letter that it has seen."""
        copies = self._witness.copies.copy()
        replays = sum(copy.topic == self._replay_topic for copy in copies)
        return replays >= sum(map(self._is_curable, copies))

    def close(self):
        self._closed.set()
        self._thread.join()

    def _is_curable(self, copy):
        is_dead = copy.topic == self._dead_letter_topic
        return is_dead and self._events[copy.number].kind != "undecodable"

    def _run(self):
        seen = 0
        while not self._closed.wait(_ROUND_SECONDS):
            for copy in self._witness.copies[seen:]:
                seen += 1
                if self._is_curable(copy):
                    self._replay(copy, item=seen)
            self._producer.poll(0)

    def _replay(self, copy, item):
        own = [h for h in copy.headers if not h[0].startswith("towpath.")]
        origin = {name: v for name, v in copy.headers if name.startswith("towpath.origin-")}
        stamp = origin | {"towpath.replay": "1", "towpath.replay-item": str(item)}
        self._producer.produce(
            self._replay_topic,
            copy.value,
            copy.key,
            partition=int(origin["towpath.origin-partition"]),
            headers=[*own, (CURED_HEADER, "yes"), *stamp.items()],
        )
