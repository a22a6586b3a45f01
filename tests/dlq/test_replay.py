from unittest.mock import patch

import pytest
from django.db.models.functions import Now

from consumers.models import Consumer
from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Cluster
from controlplane.jobs import leases
from controlplane.jobs.models import Job
from dlq.models import DeadLetter, Replay
from dlq.replay import sending
from tests.controlplane.world import errors, run_jobs
from tests.dlq.letters import ask, ingest, stamp, store
from towpath.wire.headers import Stamp, without_stamp
from towpath.wire.report import ReplayOutcomes

VALUES = [str(number).encode() for number in range(7)]


class Killed(BaseException):
    """Passes every `except Exception`, as a killed process would."""


@pytest.fixture
def replay(kafka_world, monkeypatch):
    """Seven records, approved and ready to go in transactions of three."""
    monkeypatch.setattr(sending, "BATCH_RECORDS", 3)
    consumer = kafka_world.approved()
    run_jobs()
    replay = ask(kafka_world, consumer, [store(consumer, value) for value in VALUES])
    kafka_world.approve(replay)
    return Replay.objects.get()


def received(kafka, replay):
    return [message.value() for message in kafka.read(replay.target)]


def request(world, consumer, user=None, **body):
    body = {"consumer": consumer.name, "reason": "Fixed", **body}
    return world.api(user or world.on_call).post("/api/v1/replays/", body)


def test_byte_for_byte_from_the_dead_letter_topic_to_the_replay_topic(kafka_world, kafka):
    world = kafka_world
    consumer = world.approved()
    run_jobs()
    odd = [("twice", b"1"), ("null", None), ("empty", b""), ("twice", b"\xff\x00"), ("é", b"2")]
    records = [
        (None, None, []),
        (b"", b"", odd),
        (b"\x00\xff", b"\x00\xc3\x28", odd),
        (b"large", bytes(range(256)) * 8000, []),
    ]
    kafka.produce(
        consumer.definition.dead_letter_topic,
        [{"key": k, "value": v, "headers": [*h, *stamp(attempts=3)]} for k, v, h in records],
    )
    replay = ask(world, consumer, ingest(world, len(records)))
    world.approve(replay)
    run_jobs()

    sent = kafka.read(replay.target)
    assert [(m.key(), m.value(), without_stamp(m.headers())) for m in sent] == records
    origin = {"origin_topic": "orders", "origin_partition": 0, "origin_offset": 7}
    assert Stamp.read(sent[0].headers()) == Stamp(**origin, replay=replay.pk, replay_item=0)


def test_a_key_goes_to_the_partition_that_java_would_choose(kafka_world, kafka):
    consumer = kafka_world.approved(topics=[kafka.create_topic(partitions=12)])
    run_jobs()
    replay = ask(kafka_world, consumer, [store(consumer, key=b"foobar")])
    kafka_world.approve(replay)
    run_jobs()
    murmur2 = -790332482
    assert kafka.read(replay.target)[0].partition() == (murmur2 & 0x7FFFFFFF) % 12


def test_replayed_once_when_a_worker_dies_between_kafka_and_its_checkpoint(replay, kafka):
    for _ in range(2):
        with patch.object(sending, "_checkpoint", side_effect=Killed), pytest.raises(Killed):
            run_jobs()
    run_jobs()
    run_jobs()
    assert received(kafka, replay) == VALUES
    assert AuditEvent.objects.filter(action="replay.sent").count() == 1


def test_replayed_once_when_a_worker_freezes_inside_a_transaction(replay, kafka):
    headers, frozen = sending._headers, []

    def freeze_while_another_finishes(item):
        if item.number == 4 and not frozen:
            frozen.append(item)
            run_jobs()
        return headers(item)

    with patch.object(sending, "_headers", freeze_while_another_finishes):
        run_jobs()
    assert frozen
    assert received(kafka, replay) == VALUES


def test_replayed_once_a_worker_that_lost_its_lease_sends_nothing(replay, kafka):
    stale = leases.take(replay.job_id)
    Job.objects.update(due_at=Now())
    leases.take(replay.job_id)
    with pytest.raises(leases.LeaseLost):
        sending.run_job(stale)
    assert received(kafka, replay) == []


def test_a_replay_to_a_read_only_cluster_waits_and_says_so(replay, kafka_world, kafka):
    Cluster.objects.update(allow_writes=False)
    run_jobs()
    shown = kafka_world.api(kafka_world.viewer).get(f"/api/v1/replays/{replay.pk}/").json()
    assert "read-only" in shown["obstacle"]
    assert received(kafka, replay) == []


def test_sent_is_unconfirmed_until_the_runtime_reports_each_outcome(replay, kafka_world):
    world, consumer = kafka_world, replay.consumer
    run_jobs()

    def report(reporter, sequence, outcomes):
        reported = [
            ReplayOutcomes(replay=replay.pk, outcome=outcome, runs=[(item, 1)])
            for item, outcome in outcomes.items()
        ]
        assert world.report(reporter, sequence, outcomes=reported).status_code == 204
        shown = world.api(world.viewer).get(f"/api/v1/replays/{replay.pk}/").json()
        return shown["state"], shown["outcomes"]

    assert report(world.approved(), 1, {0: "applied"}) == ("sent", {"unconfirmed": 7})
    partly = {"applied": 1, "failed": 1, "stale": 1, "unconfirmed": 4}
    assert report(consumer, 1, {0: "applied", 1: "failed", 2: "stale"}) == ("sent", partly)
    wholly = {"applied": 1, "failed": 1, "stale": 1, "duplicate": 4}
    assert report(consumer, 2, dict.fromkeys(range(8), "duplicate")) == ("finished", wholly)
    states = DeadLetter.objects.order_by("pk").values_list("state", flat=True)
    assert list(states[:3]) == ["resolved", "failed-again", "open"]
    assert Consumer.objects.get(pk=consumer.pk).open_dead_letters == 1


def test_what_was_approved_is_what_runs_a_changed_plan_is_refused(world):
    consumer = world.approved()
    replay = ask(world, consumer, [store(consumer)])
    assert not Job.objects.filter(kind="replay").exists()
    replay.items.create(number=1, dead_letter=store(consumer))
    response = world.api(world.reviewer).post(f"/api/v1/approvals/{replay.approval_id}/approve/")
    assert "digest" in errors(response)[None]


def test_a_record_is_in_one_live_plan_until_that_is_sent_back(world):
    consumer = world.approved()
    ids = [store(consumer).pk]
    approval = request(world, consumer, dead_letters=ids).json()["approval"]["id"]
    assert request(world, consumer, dead_letters=ids).status_code == 409
    assert Consumer.objects.get().open_dead_letters == 0

    world.api(world.reviewer).post(f"/api/v1/approvals/{approval}/send-back/", {"comment": "No"})
    assert Consumer.objects.get().open_dead_letters == 1
    assert request(world, consumer, dead_letters=ids).status_code == 201


def test_a_plan_holds_only_the_consumers_own_whole_matching_records(world):
    consumer, foreign = world.approved(), store(world.approved())
    for columns in ({}, {"error_class": "Timeout"}, {"is_whole": False}):
        store(consumer, **columns)
    assert request(world, consumer, dead_letters=[foreign.pk]).status_code == 409
    assert request(world, consumer, world.viewer, filter={}).status_code == 403
    assert request(world, consumer, filter={"error": "Key"}).status_code == 400
    assert request(world, consumer).status_code == 400
    assert request(world, consumer, filter={"error_class": "Key"}).json()["total"] == 1


def test_the_page_asks_for_what_its_preview_showed(world):
    consumer, browser = world.approved(), world.browser(world.on_call)
    store(consumer)
    assert "No open dead letter" in browser.get("/replays/ask/?ticked=1").text
    preview = browser.get("/replays/ask/").context["form"].initial
    store(world.approved())
    store(consumer)
    browser.post(f"/replays/ask/?consumer={consumer}", {**preview, "reason": "Fixed"})
    assert Replay.objects.get().total == 1
