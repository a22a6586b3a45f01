"""A replay of the largest size, on real Celery workers, while everything under it fails."""

import signal
from collections import defaultdict
from contextlib import closing

import pytest
import redis
from django.conf import settings
from django.db import connection
from django.db.models.functions import Now

from controlplane.celery import app
from controlplane.jobs import tasks
from controlplane.jobs.models import Job
from controlplane.stack.processes import PYTHON, Launcher
from dlq.models import Replay
from tests.controlplane.world import World
from tests.dlq.replay.underway import begin, fail, managed, tell
from tests.support import until
from towpath.wire.report import MOST_OUTCOMES

TOTAL, KEYS, PARTITIONS = 100_000, 996, 6


def value_of(number):
    return b"\xff\x00%d" % number


class Fleet:
    """Workers and beat on the test's database. The test stands in for the consumer's reports."""

    def __init__(self, launcher, postgres, valkey, world, replay):
        self._launcher, self._world, self._replay, self._told = launcher, world, replay, 0
        self.broker_url = valkey.url_of(5)
        self._environment = {
            "DJANGO_SETTINGS_MODULE": "controlplane.settings",
            "DATABASE_URL": postgres.url_of(connection.settings_dict["NAME"]),
            "CELERY_BROKER_URL": self.broker_url,
            "TOWPATH_SECRET_KEY": settings.SECRET_KEY,
        }

    def start(self, part):
        return self._launcher.start(
            part, [*PYTHON, "controlplane.cli", part], env=self._environment
        )

    def row(self):
        return Replay.objects.get(pk=self._replay.pk)

    def deliver(self, times):
        with app.connection_for_write(self.broker_url) as broker:
            for _ in range(times):
                tasks.work.apply_async([self._replay.job_id], connection=broker)

    def end_the_lease(self):
        Job.objects.filter(pk=self._replay.job_id).update(due_at=Now())
        self.deliver(3)

    def report(self):
        sent = self.row().sent
        for first in range(self._told, sent, MOST_OUTCOMES):
            tell(self._world, self._replay, applied=range(first, min(sent, first + MOST_OUTCOMES)))
        self._told = sent

    def catch_in_a_transaction(self):
        """Returns once the replay has moved on, and has another batch under way."""
        before = self.row().sent

        def is_mid_batch():
            row = self.row()
            assert row.sent < TOTAL, "it ended before every fault was tried"
            return row.offered > row.sent > before

        until(is_mid_batch, 90)


@pytest.mark.django_db(transaction=True)
def test_replayed_once_100_000_records_while_workers_valkey_and_the_broker_fail(
    own_kafka, postgres, valkey, tmp_path
):
    world = World(own_kafka.bootstrap)
    source = own_kafka.create_topic(partitions=PARTITIONS)
    consumer = managed(world, topics=[source])
    values = map(value_of, range(TOTAL))
    fail(consumer, values, key=lambda n: b"%d" % (n % KEYS), partition=lambda n: n % PARTITIONS)
    replay = begin(world, consumer, canary=10, rate=5000)

    with closing(Launcher(tmp_path)) as launcher:
        fleet = Fleet(launcher, postgres, valkey, world, replay)
        fleet.start("beat")
        worker = fleet.start("worker")
        fleet.deliver(5)
        until(lambda: fleet.row().sent, 60)
        fleet.report()

        for is_hurried in (False, True):
            fleet.catch_in_a_transaction()
            worker.reap(grace=0)
            worker = fleet.start("worker")
            fleet.report()
            if is_hurried:
                fleet.end_the_lease()

        fleet.catch_in_a_transaction()
        worker.send_signal(signal.SIGSTOP)
        fleet.start("worker")
        fleet.report()
        fleet.end_the_lease()
        fleet.catch_in_a_transaction()
        worker.send_signal(signal.SIGCONT)

        fleet.catch_in_a_transaction()
        fleet.end_the_lease()  # Two live workers now think that it is theirs.
        fleet.catch_in_a_transaction()
        own_kafka.kill()
        fleet.report()
        own_kafka.start()

        fleet.catch_in_a_transaction()
        with redis.Redis.from_url(fleet.broker_url) as queue:
            queue.flushdb()
        until(lambda: fleet.report() or fleet.row().state == "finished", 120)

    found, expected = defaultdict(list), defaultdict(list)
    for message in own_kafka.read(replay.target):
        found[message.key()].append(message.value())
    for number in range(TOTAL):
        expected[b"%d" % (number % KEYS)].append(value_of(number))
    assert found == expected
    assert fleet.row().counts == {"applied": TOTAL}
    assert own_kafka.read(source) == []
