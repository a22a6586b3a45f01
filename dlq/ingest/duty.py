"""Copies the dead-letter topics that may be read into PostgreSQL, each record once."""

import time
from collections.abc import Collection
from contextlib import suppress

from django.db import Error, connection

from controlplane.clusters import kafka, offsets
from controlplane.clusters.models import Cluster
from controlplane.watcher import Duty
from dlq.ingest import cursors
from dlq.ingest.cursors import Source
from dlq.ingest.ends import Ends
from dlq.ingest.lanes import Lanes
from dlq.ingest.routing import readers_by_topic

FROZEN_AFTER = "60s"
"""PostgreSQL then ends a silent watcher's session, which frees its locks for the next."""

_TIMEOUTS = ("idle_session_timeout", "idle_in_transaction_session_timeout")
_REFRESH_SECONDS = 1
_WAIT_SECONDS = 0.25
_WAIT_BESIDE_FLOODS = 0.01


class Ingest(Duty):
    """An error between reading and storing ends this object. The next starts from the cursors."""

    interval = 0

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        _limit_silence(FROZEN_AFTER)
        self._lanes = Lanes(cluster)
        self._ends = Ends(cluster)
        self._sources: dict[str, Source] = {}
        self._refresh_at = 0.0
        self._is_busy = False

    def close(self) -> None:
        self._lanes.close()
        with suppress(Error):
            _limit_silence(None)

    def step(self) -> None:
        if time.monotonic() >= self._refresh_at:
            self._refresh()
        lanes = list(self._lanes)
        wait = _WAIT_SECONDS if len(lanes) == 1 else 0 if self._is_busy else _WAIT_BESIDE_FLOODS
        self._is_busy = False
        out_of_range = {}
        for lane in lanes:
            batch = self._lanes.read(lane, wait)
            if not self._are_the_same(batch):
                self._start_again()
                return
            for name, readings in batch.items():
                self._is_busy = True
                cursors.advance(self._sources[name], readings)
                if lost := [n for n, reading in readings.items() if reading.is_out_of_range]:
                    out_of_range[name] = lost
        for name, partitions in out_of_range.items():
            self._bring_within(self._sources[name], partitions)
        for name in {*out_of_range, *self._lanes.misplaced()}:
            self._lanes.follow(name, cursors.offsets(self._sources[name]))

    def _wanted(self) -> dict[str, Source]:
        readers = readers_by_topic(self.cluster)
        topics = kafka.describe_topics(self.cluster, readers)
        return {n: Source(self.cluster, n, topic, readers[n]) for n, topic in topics.items()}

    def _refresh(self) -> None:
        answered, wanted = self._ends.answered(), self._wanted()
        topics = {name: source.topic for name, source in wanted.items()}
        if any(topics.get(name) != source.topic for name, source in self._sources.items()):
            self._start_again()
        for name in wanted.keys() - self._sources.keys():
            self._lanes.follow(name, cursors.offsets(wanted[name]))
        self._sources = wanted
        self._ends.note(wanted, answered)
        self._refresh_at = time.monotonic() + _REFRESH_SECONDS

    def _start_again(self) -> None:
        """With new clients, which remember nothing of a topic's earlier id or partitions."""
        self._lanes.close()
        self._lanes = Lanes(self.cluster)
        self._sources, self._refresh_at = {}, 0.0

    def _are_the_same(self, names: Collection[str]) -> bool:
        """A record does not carry its topic's id. Only asking after it was read shows that it is
        not from a topic that was made again, whose offsets the cursors say nothing of."""
        present = kafka.describe_topics(self.cluster, names)
        return all(present.get(name) == self._sources[name].topic for name in names)

    def _bring_within(self, source: Source, partitions: list[int]) -> None:
        stood_at, admin = cursors.offsets(source), kafka.admin(self.cluster)
        places = [(source.name, partition) for partition in partitions]
        starts = offsets.starts(admin, places)
        ends = offsets.ends(admin, places, "read_uncommitted")
        if self._are_the_same([source.name]):
            for place in starts.keys() & ends.keys():
                _, number = place
                cursors.bring_within(source, number, stood_at[number], starts[place], ends[place])


def _limit_silence(limit: str | None) -> None:
    """None restores the server's own limits."""
    with connection.cursor() as cursor:
        for setting in _TIMEOUTS:
            cursor.execute("select set_config(%s, %s, false)", [setting, limit])
