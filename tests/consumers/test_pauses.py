from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from consumers.control import record_of
from consumers.lag.readings import Reading
from consumers.models import Consumer, Pause
from consumers.pauses.effect import note_pauses_in_effect
from consumers.pauses.quiet import is_quiet
from consumers.pauses.timer import Timer
from consumers.registry.filters import CONSUMERS
from consumers.status import with_readings
from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Topic
from controlplane.errors import Conflict
from tests.controlplane.world import errors


def pause(world, consumer, user=None, minutes=30, **body):
    basics = {"consumer": consumer.name, "reason": "Migration", "resume_plan": "When it ends"}
    body = {**basics, "deadline": soon(minutes), **body}
    return world.api(user or world.on_call).post("/api/v1/pauses/", body)


def soon(minutes):
    return timezone.now() + timedelta(minutes=minutes)


def act(world, pk, action, user=None, **body):
    return world.api(user or world.on_call).post(f"/api/v1/pauses/{pk}/{action}/", body)


def effect(world, pk):
    shown = world.api(world.viewer).get(f"/api/v1/pauses/{pk}/").json()["effect"]
    return shown["state"], shown["sentence"]


def told_of(consumer):
    return record_of(Consumer.objects.get(pk=consumer.pk)).pauses


def actions():
    events = AuditEvent.objects.filter(subject_kind="pause").order_by("position")
    return list(events.values_list("action", flat=True))


def held_by(*owners):
    return [Reading(topic="orders", partition=n, owner=owner) for n, owner in enumerate(owners)]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"reason": " "}, "reason"),
        ({"resume_plan": ""}, "resume_plan"),
        ({"owner": "auditor"}, "owner"),
        ({"minutes": -1}, "deadline"),
        ({"minutes": 61}, "deadline"),
    ],
)
def test_no_silent_pause_it_needs_a_reason_a_plan_an_owner_and_a_deadline(world, body, field):
    assert list(errors(pause(world, world.approved(maxPauseMinutes=60), **body))) == [field]


@pytest.mark.parametrize(
    ("owners", "age", "state", "sentence"),
    [
        (["one", "two"], 0, "in-effect", "In effect on 2 of 2 instances."),
        (["one", "mute"], 0, "asked", "Confirmed by 1 of 2 instances."),
        (["one", None], 0, "asked", "no owner"),
        ([None, None], 0, "asked", "No instance is running."),
        (["one", "two"], 60, "asked", "no fresh reading"),
    ],
)
def test_no_silent_pause_it_is_in_effect_only_once_every_owner_confirms(
    world, owners, age, state, sentence
):
    consumer = world.approved()
    pk = pause(world, consumer).json()["id"]
    for instance in ("one", "two"):
        world.report(consumer, instance=instance, pauses=[pk])
    world.observe(consumer, held_by(*owners), age)
    note_pauses_in_effect(world.cluster)

    shown = world.api(world.viewer).get(f"/api/v1/pauses/{pk}/").json()
    assert shown["effect"]["state"] == state
    assert sentence in shown["effect"]["sentence"]
    assert (shown["in_effect_at"] is not None) == (state == "in-effect")


def test_no_silent_pause_past_its_deadline_it_comes_first_on_the_home_page(world):
    world.approved(name="a-calm-one")
    pause(world, world.approved(name="forgotten"))
    now = timezone.now()
    Pause.objects.update(asked_at=now - timedelta(hours=1), deadline=now - timedelta(minutes=5))
    status, consumer = world.browser(world.viewer).get("/").context["rows"][0]
    assert (consumer.name, status.sentence) == (
        "forgotten",
        "on-call's pause is 5 min past its deadline.",
    )


def test_only_operators_pause_and_resume_and_a_pause_ends_once(world):
    consumer = world.approved()
    resume = f"/api/v1/pauses/{pause(world, consumer).json()['id']}/resume/"
    for user in (world.viewer, world.outsider, world.auditor):
        assert pause(world, consumer, user).status_code == 403
        assert world.api(user).post(resume).status_code == 403
    assert [world.api(world.owner).post(resume).status_code for _ in range(2)] == [200, 409]


def test_what_does_not_run_yet_cannot_be_paused(world):
    assert pause(world, world.register()).status_code == 409


@pytest.mark.parametrize(("before", "after"), [("managed", "observed"), ("observed", "managed")])
def test_a_paused_consumer_cannot_change_its_mode(world, before, after):
    consumer = world.approved(mode=before)
    pause(world, consumer)
    with pytest.raises(Conflict, match="Resume it first"):
        world.approve(world.revise(consumer, mode=after))


def test_a_partitions_pause_holds_retries_and_replays_and_needs_only_their_owners(world):
    consumer = world.approved(topics=["orders", "refunds"])
    replays = Reading(topic=consumer.definition.replay_topic, partition=0, owner="two")
    world.observe(consumer, [*held_by("one", "mute", None), replays])
    pk = pause(world, consumer, topic="orders", partitions=[0, 0]).json()["id"]
    (told,) = told_of(consumer)
    places = [("orders", 0), ("orders", 1), ("refunds", 0), (replays.topic, 3)]
    assert [told.covers(*place) for place in places] == [True, False, False, True]

    world.report(consumer, instance="one", pauses=[pk])
    assert effect(world, pk) == ("asked", "Confirmed by 1 of 2 instances.")
    world.report(consumer, instance="two", pauses=[pk])
    assert effect(world, pk) == ("in-effect", "In effect on 2 of 2 instances.")


@pytest.mark.parametrize(
    ("scope", "field"),
    [
        ({"topic": "order"}, "topic"),
        ({"partitions": [0]}, "topic"),
        ({"topic": "orders", "partitions": [2]}, "partitions"),
        ({"topic": "orders", "partitions": []}, "partitions"),
    ],
)
def test_a_scope_that_would_stop_nothing_is_refused(world, scope, field):
    consumer = world.approved()
    world.observe(consumer, held_by("one", "one"))
    assert list(errors(pause(world, consumer, **scope))) == [field]


def test_overlapping_pauses_do_not_undo_each_other(world):
    consumer = world.approved()
    whole, part = (pause(world, consumer, **s).json()["id"] for s in ({}, {"topic": "orders"}))
    act(world, whole, "resume")
    assert [told.id for told in told_of(consumer)] == [part]


def test_a_repeated_request_makes_one_pause_even_after_its_end(world):
    consumer, deadline = world.approved(), soon(30)
    first, again = (pause(world, consumer, deadline=deadline) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert "Extend that one" in errors(pause(world, consumer, minutes=40))[None]
    act(world, first.json()["id"], "resume")
    assert pause(world, consumer, deadline=deadline).status_code == 200
    assert (told_of(consumer), actions()) == ((), ["pause.asked", "pause.ended"])


def test_an_extension_needs_a_new_reason_a_later_deadline_and_an_operator(world):
    pk = pause(world, world.approved(maxPauseMinutes=60)).json()["id"]
    terms = {"reason": "The index is still building", "deadline": soon(50), "owner": "owner"}
    for change in ({"reason": " migration."}, {"deadline": soon(20)}, {"deadline": soon(61)}):
        assert errors(act(world, pk, "extend", **terms | change)).keys() == change.keys()
    assert act(world, pk, "extend", world.viewer, **terms).status_code == 403
    assert [act(world, pk, "extend", **terms).status_code for _ in range(2)] == [200, 200]
    assert list(errors(act(world, pk, "extend", **terms | {"deadline": soon(55)}))) == ["reason"]
    row = Pause.objects.get()
    assert (row.deadline, row.owner) == (terms["deadline"], world.owner)
    assert actions() == ["pause.asked", "pause.extended"]


def test_an_extension_of_one_that_resumes_itself_counts_once_instances_have_it(world):
    consumer = world.approved()
    world.observe(consumer, held_by("one"))
    pk = pause(world, consumer, resumes_itself=True).json()["id"]
    act(world, pk, "extend", reason="Longer", deadline=(deadline := soon(50)))
    assert told_of(consumer)[0].resume_at == deadline
    for version, state in [(2, "asked"), (3, "in-effect")]:
        world.report(consumer, version, pauses=[pk], control_version=version)
        assert effect(world, pk)[0] == state


def test_a_resume_is_done_only_once_it_is_published_and_instances_have_let_go(world):
    consumer = world.approved()
    pk = pause(world, consumer).json()["id"]
    world.report(consumer, pauses=[pk])
    act(world, pk, "resume")
    assert effect(world, pk) == ("resuming", "Instances have not been told, and still hold.")
    assert "Resume asked." in world.browser(world.viewer).get(consumer.get_absolute_url()).text
    Consumer.objects.update(published_version=F("control_version"))
    assert effect(world, pk) == ("resuming", "Still held on 1 instance.")
    world.report(consumer, 2)
    note_pauses_in_effect(world.cluster)
    assert effect(world, pk) == ("ended", "Resumed by on-call.")
    assert Pause.objects.get().resumed_at


def test_at_its_deadline_a_pause_is_overdue_unless_it_was_set_to_resume(world):
    consumer = world.approved()
    held = pause(world, consumer).json()["id"]
    lapsing = pause(world, consumer, reason="Other", resumes_itself=True).json()["id"]
    Pause.objects.update(asked_at=soon(-60), deadline=(deadline := soon(-1)))
    assert [row.is_overdue for row in Pause.objects.order_by("pk")] == [True, False]
    assert act(world, lapsing, "extend", reason="Late", deadline=soon(9)).status_code == 409
    for _ in range(2):
        Timer(world.cluster).step()
    assert [(told.id, told.resume_at) for told in told_of(consumer)] == [(held, None)]
    assert Pause.objects.get(pk=lapsing).ended_at == deadline
    assert AuditEvent.objects.get(action="pause.ended").actor == ""


@pytest.mark.parametrize(
    ("asked", "deadline", "is_due"),
    [(-20, 10, False), (-23, 7, True), (-200, 16, False), (-200, 14, True), (-30, -1, False)],
)
def test_the_owner_is_reminded_shortly_before_the_deadline(asked, deadline, is_due):
    assert Pause(asked_at=soon(asked), deadline=soon(deadline)).reminder_due == is_due


def test_lag_is_quiet_where_a_pause_holds_and_for_as_long_again(world, django_assert_num_queries):
    consumer = world.approved()
    world.observe(consumer, held_by("one", "one"))
    pk = pause(world, consumer, topic="orders", partitions=[0]).json()["id"]
    Pause.objects.update(asked_at=soon(-20))

    def quiet():
        loaded = with_readings(CONSUMERS).get()
        with django_assert_num_queries(0):
            return [is_quiet(loaded, "orders", n, soon(m)) for n, m in [(1, 0), (0, 19), (0, 21)]]

    assert quiet() == [False, True, True]
    act(world, pk, "resume")
    assert quiet() == [False, True, False]


@pytest.mark.parametrize(
    ("kept_ms", "left", "retention"),
    [
        (None, None, "unknown"),
        (-1, None, "safe"),
        (3_600_000, None, "safe"),
        (600_000, None, "at-risk"),
        (-1, 600, "at-risk"),
    ],
)
def test_a_pause_says_beforehand_if_retention_would_delete_records(world, kept_ms, left, retention):
    consumer, api = world.approved(), world.api(world.on_call)
    world.observe(consumer, [Reading(topic="orders", partition=0, retention_left=left)])
    Topic.objects.create(cluster=world.cluster, name="orders", retention_ms=kept_ms)
    seen = api.post("/api/v1/pauses/preview/", {"consumer": consumer.name, "deadline": soon(30)})
    assert (seen.json()["retention"], Pause.objects.count()) == (retention, 0)
    if retention == "at-risk":
        assert "orders/0 before the deadline" in errors(pause(world, consumer))["accept_loss"]
    assert pause(world, consumer, accept_loss=retention == "at-risk").status_code == 201


@pytest.mark.parametrize(("arriving", "retention"), [(0.1, "unknown"), (10, "at-risk")])
def test_a_topic_that_is_limited_by_size_is_never_called_safe(world, arriving, retention):
    consumer, offsets = world.approved(), {"start": 500, "committed": 1500, "end": 1500}
    world.observe(consumer, [Reading(topic="orders", partition=0, arriving=arriving, **offsets)])
    Topic.objects.create(cluster=world.cluster, name="orders", retention_ms=-1, retention_bytes=9)
    body = {"consumer": consumer.name, "deadline": soon(30)}
    seen = world.api(world.viewer).post("/api/v1/pauses/preview/", body)
    assert seen.json()["retention"] == retention


def test_a_pause_made_elsewhere_is_recorded_and_checked_against_the_offsets(world):
    consumer = world.approved(mode="observed")

    def sentence(committed, end=9):
        world.observe(
            consumer, [Reading(topic="orders", partition=0, committed=committed, end=end)]
        )
        note_pauses_in_effect(world.cluster)
        return effect(world, pk)

    assert list(errors(pause(world, consumer, resumes_itself=True))) == ["resumes_itself"]
    pk = pause(world, consumer).json()["id"]
    assert "too early" in sentence(5)[1]
    Pause.objects.update(asked_at=soon(-2))
    assert "proves nothing" in sentence(5, end=5)[1]
    assert sentence(5)[0] == "in-effect"
    assert "still consuming" in sentence(6)[1]
    page = world.browser(world.viewer).get(consumer.get_absolute_url()).text
    assert ("Towpath did not stop it" in page, actions()) == (True, ["pause.recorded"])


@pytest.mark.parametrize(
    ("typed", "partitions"), [("2 0", [0, 2]), (" 0 - 2,", [0, 1, 2]), ("2-0", None), ("x", None)]
)
def test_the_form_takes_partitions_as_people_type_them(world, typed, partitions):
    consumer = world.approved()
    world.observe(consumer, held_by("one", "one", "one"))
    form = {"topic": "orders", "partitions": typed, "reason": "Hot", "resume_plan": "Later"}
    form |= {"deadline": 10, "owner": world.on_call.pk}
    browser, url = world.browser(world.on_call), f"/consumers/{consumer}/pause/"
    preview = browser.post(url, form, headers={"HX-Request": "true"}).text
    assert ("Give numbers" in preview, Pause.objects.count()) == (partitions is None, 0)
    browser.post(url, form)
    assert Pause.objects.values_list("partitions", flat=True).first() == partitions
