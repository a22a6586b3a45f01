from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, transaction

from controlplane import encryption
from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Cluster
from controlplane.clusters.services import update_cluster
from controlplane.encryption import HEADER_BYTES, Unreadable, seal, unseal
from controlplane.keys import rotation, search
from controlplane.keys.starting import require_keys
from dlq.models import DeadLetter, ReplayItem
from dlq.records import Record
from dlq.replay import freezing
from dlq.replay.repairs.models import Repair
from tests.controlplane.world import World
from tests.dlq.letters import ask, store

OLD, NEW = "o" * 32, "n" * 32


@pytest.fixture
def letters(transactional_db, settings):
    settings.TOWPATH_ENCRYPTION_KEYS = [OLD]
    search.search_key()
    world = World()
    sasl = {"security_protocol": "SASL_SSL", "sasl_mechanism": "PLAIN", "sasl_username": "towpath"}
    update_cluster(actor=world.admin, cluster=world.cluster, sasl_password="hunter2", **sasl)
    consumer = world.approved(replay={"allowRepair": True})
    stored = [store(consumer, value=b'{"n": %d}' % n) for n in range(3)]
    Repair(stored[0].pk, seal(b'{"n": 9}'), stored[0].source, [world.owner.pk]).save()
    ask(world, consumer, stored)
    return stored


def rotate(*arguments):
    said = StringIO()
    call_command("rotate_keys", *arguments, stdout=said)
    return said.getvalue()


def test_after_a_rotation_the_old_key_can_go_and_all_is_as_it_was(letters, settings):
    replay = ReplayItem.objects.first().replay
    search_key, digest = search.search_key(), freezing.digest(replay)
    settings.TOWPATH_ENCRYPTION_KEYS = [NEW, OLD]
    with pytest.raises(CommandError, match="Run rotate_keys again"):
        rotate("--check")
    assert "(number 2 in the list) holds nothing, and can go" in rotate()

    settings.TOWPATH_ENCRYPTION_KEYS = [NEW]
    records = [Record.unsealed(each.sealed_record) for each in DeadLetter.objects.order_by("pk")]
    assert [record.value for record in records] == [b'{"n": %d}' % n for n in range(3)]
    assert unseal(ReplayItem.objects.exclude(sealed_repair=None).get().sealed_repair) == b'{"n": 9}'
    assert Cluster.objects.get().connection.sasl_password == "hunter2"
    assert (search.search_key(), freezing.digest(replay)) == (search_key, digest)
    assert AuditEvent.objects.filter(action="encryption.rotated").count() == 1


def test_a_rotation_that_was_cut_short_holds_on_to_the_old_key_and_resumes(
    letters, settings, monkeypatch
):
    monkeypatch.setattr(rotation, "BATCH", 2)
    settings.TOWPATH_ENCRYPTION_KEYS = [NEW, OLD]
    total, old = rotation.census().total(), encryption.keys()[1].id
    _, moved = next(rotation.rotate())

    settings.TOWPATH_ENCRYPTION_KEYS = [NEW]
    with pytest.raises(SystemExit, match=f"under the key {old}, which this process lacks"):
        require_keys()
    with pytest.raises(CommandError, match=f"{total - moved} values need the key {old}"):
        rotate("--check")

    settings.TOWPATH_ENCRYPTION_KEYS = [NEW, OLD]
    assert sum(count for _, count in rotation.rotate()) == total - moved
    assert rotation.census() == {encryption.keys()[0].id: total}


def test_the_database_refuses_other_bytes_under_any_key(letters, settings):
    same_key = encryption.rewrap(letters[0].sealed_record) + letters[0].sealed_record[HEADER_BYTES:]
    settings.TOWPATH_ENCRYPTION_KEYS = [NEW, OLD]
    for rows, change in (
        (DeadLetter.objects.filter(pk=letters[0].pk), {"sealed_record": seal(b"other")}),
        (DeadLetter.objects.filter(pk=letters[0].pk), {"sealed_record": same_key}),
        (DeadLetter.objects.filter(pk=letters[0].pk), {"sealed_record": None}),
        (ReplayItem.objects.exclude(sealed_repair=None), {"sealed_repair": seal(b"other")}),
        (ReplayItem.objects.filter(sealed_repair=None), {"sealed_repair": seal(b"other")}),
    ):
        with pytest.raises(DatabaseError, match=r"pgtrigger|frozen"), transaction.atomic():
            rows.update(**change)


def test_a_damaged_value_is_said_to_be():
    sealed = seal(b"text")
    for damaged in (sealed[:-1], seal(b"other")[:HEADER_BYTES] + sealed[HEADER_BYTES:]):
        with pytest.raises(Unreadable, match="damaged"):
            unseal(damaged)
