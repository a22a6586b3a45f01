import time
from datetime import UTC, datetime, timedelta

import pytest
from django.db import DatabaseError, transaction
from django.utils import timezone

from consumers import control
from consumers.reprocessing import resetting
from consumers.reprocessing.group_writes import Answer, Order, write
from consumers.reprocessing.models import Reset
from controlplane.audit.models import AuditEvent
from controlplane.clusters.kafka import writer_connection
from controlplane.clusters.models import Cluster
from controlplane.jobs import leases
from controlplane.jobs.models import Job
from tests.controlplane.world import errors, run_jobs
from tests.support import until


class Killed(BaseException):
    pass


def moves(answer):
    return [(m["present"], m["new"], m["repeats"], m["skips"]) for m in answer.json()["partitions"]]


def notes(answer):
    return " ".join(note["text"] for note in answer.json()["notes"])


def step_out(site):
    site.consumer.refresh_from_db()
    return control.record_of(site.consumer).step_out


def kill_at_the_alter(site, reset, monkeypatch, *, after):
    def dying(order):
        if after:
            assert write(order).outcome == "done"
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(resetting, "write", dying)
        with pytest.raises(Killed):
            until(lambda: site.step(reset).ended_at)
    assert site.fresh(reset).state == "altering"


def test_a_preview_counts_what_each_aim_repeats_or_skips(observed):
    def preview(**terms):
        return observed.preview("reset", **terms)

    third = datetime.fromtimestamp(observed.began + 3 * 60, UTC)
    assert moves(preview(to="earliest")) == [(6, 0, 6, 0)] * 2
    assert moves(preview(to="time", time=third.isoformat())) == [(6, 3, 3, 0)] * 2
    assert moves(preview(to="offset", offset=8, partitions=[1])) == [(6, 8, 0, 2)]
    latest, far = preview(to="latest"), preview(to="shift", shift=-50)
    assert moves(latest) == [(6, 10, 0, 4)] * 2
    assert "Skipping loses 8 records" in notes(latest)
    assert moves(far) == [(6, 0, 6, 0)] * 2
    assert "only as far as the log" in notes(far)
    assert (observed.offsets(), Reset.objects.count()) == ([6, 6], 0)


def test_a_request_that_makes_no_sense_is_told_why(observed):
    tomorrow = (timezone.now() + timedelta(days=1)).isoformat()
    for terms, field, words in [
        ({"to": "offset", "offset": 11}, "offset", "from 0 to 10"),
        ({"to": "time"}, "time", "Give the time"),
        ({"to": "time", "time": tomorrow}, "time", "future"),
        ({"to": "latest", "shift": 1}, "shift", "takes no shift"),
        ({"to": "latest", "topics": ["payroll"]}, "topics", "Choose from"),
        ({"to": "latest", "partitions": [2]}, "partitions", "from 0 to 1"),
        ({"to": "shift", "shift": 0}, None, "change nothing"),
    ]:
        assert words in errors(observed.preview("reset", **terms))[field]


def test_only_an_operator_asks_and_only_for_an_approved_group_on_a_writable_cluster(observed):
    world, terms = observed.world, {"to": "latest", "reason": "Junk"}

    def ask(user, consumer):
        body = {"consumer": consumer.name, **terms}
        return world.api(user).post("/api/v1/resets/", body, format="json")

    for user in (world.viewer, world.outsider, world.auditor):
        assert ask(user, observed.consumer).status_code == 403
    unapproved = world.register(mode="observed", topics=[observed.topic])
    assert "No revision" in errors(ask(world.owner, unapproved))[None]
    Cluster.objects.update(allow_writes=False)
    assert "read-only" in errors(ask(world.owner, observed.consumer))[None]


def test_a_plan_is_frozen_alone_of_its_kind_and_asked_for_once(observed):
    reset = observed.ask("reset", to="latest", reason="Junk")
    body = {"consumer": observed.consumer.name, "reason": "Junk"}
    again = observed.post("resets", to="latest", **body)
    assert (again.status_code, again.json()["id"]) == (200, reset.pk)
    assert observed.post("resets", to="earliest", **body).status_code == 409
    with pytest.raises(DatabaseError), transaction.atomic():
        Reset.objects.update(partitions=[])
    run_jobs()
    assert observed.offsets() == [6, 6]

    own = observed.post(f"approvals/{reset.approval_id}/approve")
    assert own.status_code == 403
    observed.post(f"approvals/{reset.approval_id}/send-back", comment="Not needed")
    assert observed.fresh(reset).state == "declined"
    assert observed.post("resets", to="earliest", **body).status_code == 201


def test_an_observed_groups_reset_waits_until_it_is_empty_and_can_be_undone(observed):
    with observed.member():
        reset = observed.step(observed.approved("reset", to="shift", shift=-4))
        assert (
            "stop the consumer, which has 1 member" in observed.shown(reset)["progress"]["sentence"]
        )
        assert observed.offsets() == [6, 6]
    observed.commit(9, 6)
    reset = observed.run(reset)
    assert (reset.state, reset.repeats, observed.offsets()) == ("done", 11, [2, 2])

    undo = Reset.objects.get(
        pk=observed.post(f"resets/{reset.pk}/undo", reason="Oops").json()["id"]
    )
    assert observed.step(undo).state == "pending"
    observed.world.approve(undo)
    assert (observed.run(undo).state, observed.offsets()) == ("done", [9, 6])
    events = AuditEvent.objects.filter(subject=str(reset)).order_by("position")
    assert [event.action for event in events] == [
        *("reset.asked", "reset.approved", "reset.altering", "reset.done")
    ]


def test_latest_skips_only_what_the_approver_saw_and_never_goes_back(observed):
    reset = observed.approved("reset", to="latest")
    observed.produce(10)
    observed.commit(8, 15)
    assert (observed.run(reset).skips, observed.offsets()) == (2, [10, 15])


@pytest.mark.parametrize("change", ["retention", "topic", "revision", "read-only", "time"])
def test_a_reset_fails_and_changes_nothing_if_its_ground_has_shifted(managed, change):
    reset = managed.approved("reset", to="offset", offset=2)
    assert step_out(managed).id == reset.pk
    if change == "retention":
        managed.delete_before(4)
    elif change == "topic":
        managed.kafka.admin.delete_topics([managed.topic])[managed.topic].result()
    elif change == "revision":
        managed.world.approve(managed.world.revise(managed.consumer, groupId=f"{managed.group}-2"))
    elif change == "read-only":
        Cluster.objects.update(allow_writes=False)
    else:
        Reset.objects.update(waits_until=timezone.now())
    reset = managed.run(reset)
    assert (reset.state, reset.kept, step_out(managed)) == ("failed", [], None)
    assert change == "topic" or managed.offsets() == [6, 6]


def test_a_cancelled_reset_lets_instances_come_back(managed):
    reset = managed.approved("reset", to="earliest")
    assert managed.post(f"resets/{reset.pk}/cancel").json()["state"] == "cancelled"
    run_jobs()
    assert (step_out(managed), managed.offsets()) == (None, [6, 6])
    assert not Job.objects.filter(finished_at=None).exists()


@pytest.mark.parametrize("after", [False, True])
def test_a_killed_job_is_finished_by_the_next_while_instances_are_held_out(
    managed, monkeypatch, after
):
    reset = managed.approved("reset", to="shift", shift=-2)
    kill_at_the_alter(managed, reset, monkeypatch, after=after)
    reset = managed.run(reset)
    assert (reset.state, managed.offsets()) == ("done", [4, 4])
    assert [move.present for move in reset.moves] == [6, 6]


def test_a_killed_job_never_resets_a_group_that_may_have_read_its_way_back(observed, monkeypatch):
    reset = observed.approved("reset", to="earliest")
    kill_at_the_alter(observed, reset, monkeypatch, after=True)
    observed.commit(6, 6)
    assert "not tried again" in observed.run(reset).ending
    assert observed.offsets() == [6, 6]


def test_a_frozen_job_that_wakes_resets_nothing(observed, monkeypatch):
    reset, survey = observed.approved("reset", to="earliest"), resetting.survey

    def freezing(*args):
        seen = survey(*args)
        monkeypatch.undo()
        observed.run(reset)
        observed.commit(6, 6)
        return seen

    monkeypatch.setattr(resetting, "survey", freezing)
    leases.run_step(reset.job_id)
    assert (observed.fresh(reset).state, observed.offsets()) == ("done", [6, 6])

    settings, offsets = writer_connection(observed.world.cluster), [(observed.topic, 0, 0)]
    assert write(Order(settings, observed.group, time.time(), offsets)).outcome == "busy"
    assert observed.offsets() == [6, 6]


def test_a_member_that_joins_at_the_last_moment_sends_the_job_back_to_waiting(
    observed, monkeypatch
):
    def joining(order):
        with observed.member():
            return write(order)

    reset = observed.approved("reset", to="earliest")
    monkeypatch.setattr(resetting, "write", joining)
    reset = observed.step(reset)
    assert (reset.state, reset.kept, observed.offsets()) == ("waiting", [], [6, 6])


def test_what_kafka_says_is_read_back(observed, monkeypatch):
    monkeypatch.setattr(resetting, "write", lambda order: Answer("done"))
    assert observed.run(observed.approved("reset", to="earliest")).state == "failed"
    monkeypatch.setattr(resetting, "write", lambda order: Answer("denied", "Not authorised"))
    ending = observed.run(observed.approved("reset", to="earliest")).ending
    assert ending == "Kafka refused: Not authorised. No offset was changed."


def test_pages_lead_from_a_preview_to_a_plan_that_opens_without_kafka(observed):
    browser, name = observed.world.browser(observed.world.on_call), observed.consumer.name
    address = f"/consumers/{name}/reset/?to=shift&shift=-2&offset=junk&partitions=1"
    assert f"{observed.topic}[1]" in browser.get(address).text
    made = browser.post(address, {"reason": "<b>Bad</b> deploy"})
    Cluster.objects.update(bootstrap_servers="127.0.0.1:0")
    for path in (made.url, f"/resets/?consumer={name}"):
        assert "&lt;b&gt;Bad" in browser.get(path).text
    assert made.url in browser.get(f"/consumers/{name}/").text


def test_a_preview_says_when_kafka_is_silent(world):
    consumer = world.approved()
    page = world.browser(world.owner).get(f"/consumers/{consumer.name}/reset/?to=latest")
    assert "Kafka did not answer" in page.text
