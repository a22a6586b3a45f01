from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import pytest
from django.db import connection, transaction

from dlq.ingest import storing
from dlq.ingest.routing import Readers
from dlq.models import DeadLetter
from dlq.privacy.staleness import rebuilding
from dlq.records import Record
from tests.controlplane.world import World
from tests.dlq.letters import stamp
from tests.support import until


def someone_waits():
    with connection.cursor() as cursor:
        cursor.execute("select from pg_locks where pg_backend_pid() = any(pg_blocking_pids(pid))")
        return cursor.rowcount


@pytest.mark.django_db(transaction=True)
def test_a_new_mask_on_a_shared_topic_waits_for_a_batch_and_then_covers_it():
    shared = {"mode": "observed", "errorHandling": {"dltTopic": "orders-dlt"}}
    with patch("controlplane.jobs.tasks.work"):
        world = World()
        first, second = world.approved(**shared), world.approved(**shared)
    records = [Record(None, b"{}", stamp(group=each.name)) for each in (first, second)]
    arrivals = [storing.Arrival("orders-dlt", "", 0, *each) for each in enumerate(records)]

    def mask():
        with closing(connection):
            world.revise(second, mask=["email"])

    with patch("controlplane.jobs.tasks.work"), ThreadPoolExecutor() as pool:
        with transaction.atomic():
            first.locked()
            masking = pool.submit(mask)
            until(someone_waits)
            storing.store(Readers([first, second]), arrivals)
        masking.result()

    assert DeadLetter.objects.count() == 2
    assert set(rebuilding()) == {first, second}
