from datetime import timedelta

import pytest

from controlplane.accounts.models import Team
from controlplane.approvals import tasks
from controlplane.jobs.models import Job
from tests.controlplane.approvals.steps import decide, press, run_out, state_of
from tests.controlplane.world import errors
from tests.dlq.letters import ask, store


@pytest.fixture
def replay(world):
    consumer = world.approved()
    return ask(world, consumer, [store(consumer)])


def test_an_expired_replay_is_refused_and_frees_its_dead_letters(world, replay):
    approval, consumer = replay.approval, replay.consumer
    assert approval.expires_at - approval.requested_at == timedelta(hours=4)
    run_out(replay)
    assert "expired" in errors(decide(world, world.reviewer, replay))[None]
    assert "This request has expired" in press(world, world.reviewer, replay).text
    assert consumer.locked().open_dead_letters == 0
    tasks.expire()
    assert (state_of(replay), consumer.locked().open_dead_letters) == ("expired", 1)
    assert not Job.objects.filter(kind="replay").exists()


def test_a_requester_starts_a_replay_alone_only_by_break_glass(world, replay):
    requester = replay.approval.requested_by
    assert decide(world, requester, replay).status_code == 403
    assert "second person must approve" in press(world, requester, replay).text
    assert "does not allow" in press(world, requester, replay, "break-glass", reason="Now").text
    assert state_of(replay) == "pending"
    Team.objects.update(allow_break_glass=True)
    assert "Approved alone" in press(world, requester, replay, "break-glass", reason="Now").text
    assert Job.objects.filter(kind="replay").exists()
