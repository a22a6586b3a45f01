from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.lag.readings import Reading
from consumers.models import Pause
from consumers.pauses.effect import note_pauses_in_effect
from controlplane.errors import Conflict
from tests.controlplane.world import errors


def pause(world, consumer, user=None, minutes=30, **body):
    deadline = timezone.now() + timedelta(minutes=minutes)
    basics = {"consumer": consumer.name, "reason": "Migration", "resume_plan": "When it ends"}
    body = {**basics, "deadline": deadline, **body}
    return world.api(user or world.on_call).post("/api/v1/pauses/", body)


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


def test_what_towpath_does_not_run_it_cannot_pause(world):
    for consumer in (world.register(), world.approved(mode="observed")):
        assert pause(world, consumer).status_code == 409


def test_a_paused_consumer_cannot_become_observed(world):
    consumer = world.approved()
    pause(world, consumer)
    with pytest.raises(Conflict, match="Resume it first"):
        world.approve(world.revise(consumer, mode="observed"))
