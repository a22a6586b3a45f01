from consumers.models import Consumer
from controlplane.jobs.models import Job
from dlq.models import Replay
from tests.controlplane.world import errors
from tests.dlq.letters import ask, store


def request(world, consumer, user=None, **body):
    body = {"consumer": consumer.name, "reason": "Fixed", **body}
    return world.api(user or world.on_call).post("/api/v1/replays/", body)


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
