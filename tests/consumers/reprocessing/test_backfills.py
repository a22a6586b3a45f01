from datetime import UTC, datetime

from consumers import control
from consumers.reprocessing.models import Backfill
from controlplane.jobs.models import Job
from tests.consumers.reprocessing.conftest import Site
from tests.controlplane.world import errors, run_jobs
from tests.support import until
from towpath.wire.report import BackfillState


def told(site):
    site.consumer.refresh_from_db()
    return control.record_of(site.consumer).backfills


def stretches(answer):
    return [(s["start"], s["end"]) for s in answer.json()["partitions"]]


def test_a_preview_gives_the_range_behind_the_live_group(managed):
    def minute(n):
        return datetime.fromtimestamp(managed.began + n * 60, UTC).isoformat()

    assert stretches(managed.preview("backfill", since=minute(1), until=minute(4))) == [(1, 4)] * 2
    assert stretches(managed.preview("backfill", from_offset=2, to_offset=2)) == [(2, 3)] * 2
    managed.delete_before(3)
    whole = managed.preview("backfill", from_offset=0, rate=3)
    assert (stretches(whole), whole.json()["seconds"]) == ([(3, 6), (0, 6)], 3)
    for words in ("leaves out 8 records", "retention has deleted", "register a new consumer"):
        assert words in whole.text
    for terms, field, words in [
        ({"from_offset": 7}, None, "has yet to read"),
        ({"from_offset": 70}, None, "no record"),
        ({}, "since", "where the range begins"),
        ({"since": minute(1), "to_offset": 3}, "from_offset", "not both"),
        ({"since": minute(2), "until": minute(1)}, "until", "after the start"),
    ]:
        assert words in errors(managed.preview("backfill", **terms))[field]


def test_a_preview_warns_of_records_that_the_inbox_has_forgotten(kafka_world, kafka):
    site = Site(
        kafka_world,
        kafka,
        idempotency={"strategy": "inbox", "retentionDays": 0.01},
        payload={"eventId": "id"},
    )
    note = site.preview("backfill", from_offset=0).json()["notes"][0]
    assert note["tone"] == "bad"
    assert "remembers 14 min, but the oldest record is 1 h old" in note["text"]


def test_an_observed_consumer_cannot_backfill(observed):
    assert "Only a managed" in errors(observed.preview("backfill", from_offset=0))[None]


def test_it_ends_when_its_own_group_reaches_the_ends_and_that_group_is_then_deleted(managed):
    backfill = managed.approved("backfill", from_offset=2)
    assert [(span.start, span.end) for span in told(managed)[0].spans] == [(2, 6)] * 2
    for verb, is_paused in (("pause", True), ("resume", False)):
        managed.post(f"backfills/{backfill.pk}/{verb}")
        assert told(managed)[0].paused == is_paused

    managed.commit(6, 3, group=backfill.group)
    assert (managed.step(backfill).state, managed.shown(backfill)["passed"]) == ("running", 5)
    managed.commit(6, 6, group=backfill.group)
    for instance in ("one", "two"):
        share = BackfillState(id=backfill.pk, counts={"applied": 1, "duplicate": 2})
        managed.world.report(managed.consumer, instance=instance, backfills=[share])
    assert managed.step(backfill).state == "running"
    for instance in ("one", "two"):
        share = BackfillState(id=backfill.pk, counts={"applied": 1, "duplicate": 3})
        managed.world.report(managed.consumer, 2, instance, backfills=[share])
    assert (managed.step(backfill).state, told(managed)) == ("done", ())

    for _ in range(2):
        run_jobs()
    assert managed.offsets(backfill.group) == [6, 6], "an instance has yet to let go"
    for instance in ("one", "two"):
        managed.world.report(managed.consumer, 3, instance)
    until(lambda: run_jobs() or not Job.objects.filter(finished_at=None).exists())
    assert (managed.offsets(backfill.group), managed.offsets()) == ([], [6, 6])
    assert managed.shown(backfill)["progress"]["counts"] == {"applied": 2, "duplicate": 6}


def test_only_an_operator_steers_it_and_it_keeps_its_consumer_from_retiring(managed):
    backfill, world = managed.approved("backfill", from_offset=0), managed.world
    for verb in ("pause", "resume", "cancel"):
        path = f"/api/v1/backfills/{backfill.pk}/{verb}/"
        assert world.api(world.outsider).post(path).status_code == 403
    path = f"/api/v1/consumers/{managed.consumer.name}/retire/"
    assert (
        "has not ended" in world.api(world.owner).post(path, {"reason": "Old"}, format="json").text
    )
    world.browser(world.owner).post(f"/backfills/{backfill.pk}/cancel/")
    assert (Backfill.objects.get().state, told(managed)) == ("cancelled", ())
    assert managed.post(f"backfills/{backfill.pk}/resume").status_code == 409
