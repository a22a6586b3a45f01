from datetime import timedelta

import pytest
from django.db import DatabaseError, connection, transaction
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from controlplane.approvals import services as approvals
from controlplane.approvals.models import Approval
from controlplane.audit.models import AuditEvent
from dlq.models import DeadLetter, Repair, Replay, ReplayItem
from dlq.records import Record
from dlq.replay import drafts, freezing, holding
from tests.controlplane.world import errors, run_jobs
from tests.dlq.letters import stamp, store, store_all
from tests.dlq.replay.asking import approve, asked, observed, planned, post, preview, warnings
from tests.dlq.replay.underway import managed, received, step, step_until, tally, tell


def states():
    return list(DeadLetter.objects.order_by("pk").values_list("state", flat=True))


def flood(consumer, total):
    store_all(consumer, (Record(b"%d" % n, b"{}", stamp(origin_offset=n)) for n in range(total)))


def test_a_plan_has_safe_defaults_and_the_order_of_the_origin(world):
    consumer = world.approved()
    letters = [store(consumer, origin_offset=20 - n) for n in range(12)]
    replay = asked(world, consumer)
    assert (replay.target, replay.rate, replay.canary) == (f"{consumer}.replay", 100, 10)
    assert planned(replay) == [letter.pk for letter in reversed(letters)]
    assert set(states()) == {"in-replay"}
    assert AuditEvent.objects.get(action="replay.asked").details["digest"] == replay.approval.digest


def test_failures_that_join_the_group_later_are_not_part_of_its_replay(world):
    consumer = world.approved()
    first = store(consumer)
    group = {"group": str(first.group_id)}
    seen = preview(world, consumer, filter=group)
    after_the_preview = store(consumer)
    replay = asked(world, consumer, filter=group, up_to=seen["up_to"], expected=1)
    after_asking = store(consumer)
    assert approve(world, replay).status_code == 200
    assert after_the_preview.group == after_asking.group == first.group
    assert planned(replay) == [first.pk]
    assert states() == ["in-replay", "open", "open"]


def test_an_original_that_comes_between_preview_and_request_does_not_void_the_request(world):
    consumer = world.approved()
    first, _ = store(consumer), store(consumer, source="wanted", is_whole=False)
    seen = preview(world, consumer)
    DeadLetter.objects.update(source="gone", is_whole=True)
    assert planned(asked(world, consumer, up_to=seen["up_to"], expected=1)) == [first.pk]


def test_the_request_for_a_large_group_does_the_same_work_as_for_a_small_one(world, monkeypatch):
    monkeypatch.setattr(holding, "BATCH_RECORDS", 5)
    queries = []
    for total in (10, 1000):
        flood(consumer := world.approved(), total)
        with CaptureQueriesContext(connection) as captured:
            assert asked(world, consumer).total == total
        queries.append(len(captured))
    assert queries[1] <= queries[0]
    assert states().count("in-replay") == 10


def test_a_large_replay_is_set_aside_by_a_job_then_throttled_and_cancelled(
    kafka_world, kafka, monkeypatch
):
    monkeypatch.setattr(holding, "BATCH_RECORDS", 400)
    world, consumer = kafka_world, managed(kafka_world)
    flood(consumer, 1000)
    replay = asked(world, consumer, rate=1, canary=2)
    assert "In another replay" in errors(post(world, consumer))[None]
    assert "being set aside: 400 of 1,000" in errors(approve(world, replay))[None]
    step(step(replay))
    assert approve(world, replay).status_code == 200
    assert step(replay).sent <= 2
    answer = world.api(world.on_call).post(f"/api/v1/replays/{replay.pk}/cancel/", {"reason": "No"})
    assert answer.json()["state"] == "cancelling"
    step_until(replay, "cancelled")
    assert states().count("open") == 400
    step(step(replay))
    assert (
        tally(replay)["not-sent"] == states().count("open") == 1000 - len(received(kafka, replay))
    )


def test_a_declined_plan_gives_back_all_its_dead_letters_however_far_it_got(world, monkeypatch):
    monkeypatch.setattr(holding, "BATCH_RECORDS", 2)
    flood(consumer := world.approved(), 7)
    replay = asked(world, consumer)
    approvals.send_back(actor=world.reviewer, approval=replay.approval, comment="Not yet")
    for _ in range(3):
        run_jobs()
    assert set(states()) == {"open"}
    assert asked(world, consumer).total == 7


def test_what_cannot_be_sent_is_left_out_with_its_reason(world):
    consumer = world.approved()
    asked(world, consumer, dead_letters=[store(consumer).pk])
    store(consumer, state="discarded")
    waiting = store(consumer, source="wanted", is_whole=False)
    store(consumer, is_whole=False)
    fit = store(consumer)
    store(world.approved())
    assert preview(world, consumer)["plan"]["left_out"] == {
        "In another replay.": 1,
        "No longer open.": 1,
        "The original is still being fetched.": 1,
        "Part of the record is lost.": 1,
    }
    refused = post(world, consumer, dead_letters=[waiting.pk, fit.pk])
    assert "still being fetched" in errors(refused)[None]
    assert planned(asked(world, consumer)) == [fit.pk]


def twin(consumer, written=1_700_000_000_000, key=b"key", **columns):
    return store(consumer, key=key, headers=stamp(origin_timestamp=written), **columns)


def test_replayed_once_though_a_source_record_has_several_dead_letters(world):
    consumer = world.approved(ordering={"key": "orderId"})
    first, second, later = twin(consumer), twin(consumer), store(consumer, origin_offset=8)
    plan = preview(world, consumer)["plan"]
    assert plan["left_out"] == {"Its source record is in this plan, as another dead letter.": 1}
    assert "leaves out" not in str(plan["warnings"])
    replay = asked(world, consumer)
    assert planned(replay) == [first.pk, later.pk]
    assert "is being replayed" in errors(post(world, consumer, dead_letters=[second.pk]))[None]
    approve(world, replay)
    Replay.objects.update(offered=2, sent=2)
    tell(world, replay, applied=[0, 1])
    assert "is being replayed" in errors(post(world, consumer, reason="Again"))[None]
    assert states() == ["resolved", "open", "resolved"]


def test_a_shared_offset_alone_does_not_make_two_dead_letters_one_record(world):
    consumer = world.approved()
    twin(consumer, state="failed-again"), twin(consumer, state="discarded")
    others = [twin(consumer), twin(consumer, written=1_800_000_000_000)]
    others += [twin(consumer, written=None, key=key) for key in (b"a", b"b")]
    twin(consumer, written=None, key=b"a")
    assert planned(asked(world, consumer)) == [letter.pk for letter in others]


def test_a_record_is_as_old_as_its_source_however_lately_it_failed(world):
    inbox = {"effect": "database", "idempotency": {"strategy": "inbox"}}
    twin(old := world.approved(**inbox), written=1_000_000_000_000)
    assert "older than the inbox remembers" in warnings(world, old)
    twin(undated := world.approved(**inbox), written=None)
    assert "age is unknown" in preview(world, undated)["plan"]["idempotency"]["text"]


@pytest.mark.parametrize("written", [1_000_000_000_000, None])
def test_another_reader_whose_inbox_may_have_forgotten_must_agree(world, written):
    world.approved(topics=["orders"], effect="database", idempotency={"strategy": "inbox"})
    store(consumer := observed(world, topics=["orders"]))
    assert not preview(world, consumer)["plan"]["receivers"][0]["needs_consent"]
    twin(consumer, written=written)
    assert preview(world, consumer)["plan"]["receivers"][0]["needs_consent"]


def test_the_consumer_is_locked_only_after_the_work_that_grows_with_the_plan(world):
    flood(consumer := world.approved(), 3)
    with CaptureQueriesContext(connection) as captured:
        asked(world, consumer)
    queries = [query["sql"] for query in captured]
    lock = next(n for n, sql in enumerate(queries) if "FOR NO KEY UPDATE" in sql)
    for work in ("insert into dlq_replayitem", "sha256", "SET CONSTRAINTS ALL IMMEDIATE"):
        assert max(n for n, sql in enumerate(queries) if work in sql) < lock


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda letter: DeadLetter.objects.update(state="discarded"),
        lambda letter: Repair.objects.create(dead_letter=letter, sealed_value=b"", authors=[]),
    ],
)
def test_a_change_while_the_plan_is_frozen_refuses_the_request(world, monkeypatch, meanwhile):
    letter, freeze = store(world.approved()), freezing.freeze
    monkeypatch.setattr(freezing, "freeze", lambda *given: (freeze(*given), meanwhile(letter))[0])
    assert "changed while" in errors(post(world, letter.consumer))[None]
    assert not ReplayItem.objects.exists()


def test_a_choice_past_the_limit_is_refused(world, monkeypatch):
    monkeypatch.setattr(drafts, "MAX_RECORDS", 2)
    flood(consumer := world.approved(), 3)
    assert "up to 2 records" in errors(post(world, consumer))[None]


@pytest.mark.parametrize(
    "bad", [{"rate": 0}, {"canary": 0}, {"canary": 1001}, {"reason": " "}, {"filter": {"x": "1"}}]
)
def test_bad_terms_are_refused_by_name(world, bad):
    store(consumer := world.approved())
    assert errors(post(world, consumer, **bad)).keys() == bad.keys()


def test_only_those_who_operate_may_ask_and_others_see_no_content(world):
    store(consumer := world.approved(), message="Card of a customer")
    for person in (world.viewer, world.outsider, world.auditor):
        assert post(world, consumer, person).status_code == 403
    assert preview(world, consumer)["samples"][0]["error_message"] == "Card of a customer"
    assert "customer" not in str(preview(world, consumer, user=world.outsider))
    page = world.browser(world.outsider).get(asked(world, consumer).get_absolute_url())
    assert "of a customer" not in page.text


def test_the_database_refuses_any_change_to_a_plan(world):
    consumer = world.approved()
    store(consumer)
    replay, other = asked(world, consumer), store(consumer)
    changes = [
        lambda: Replay.objects.update(target="orders"),
        lambda: Replay.objects.update(total=2),
        lambda: Replay.objects.update(rate=None),
        lambda: Replay.objects.update(facts={}),
        lambda: ReplayItem.objects.update(dead_letter=other),
        lambda: ReplayItem.objects.update(sealed_repair=b"x"),
        lambda: ReplayItem.objects.all().delete(),
        *(lambda n=n: replay.items.create(number=n, dead_letter=other) for n in (-1, 0, 1)),
    ]
    for change in changes:
        with pytest.raises(DatabaseError), transaction.atomic():
            change()


def by_api(world, replay, user):
    return " ".join(errors(approve(world, replay, user)).values())


def by_page(world, replay, user):
    path, form = f"/approvals/{replay.approval_id}/approve/", {"digest": replay.approval.digest}
    page = world.browser(user).post(path, form, follow=True)
    return " ".join(map(str, page.context["messages"]))


@pytest.mark.parametrize("refusal", [by_api, by_page])
class TestApprovalIsRefused:
    @pytest.fixture
    def replay(self, world):
        store(consumer := world.approved(), source="gone")
        yield (replay := asked(world, consumer, user=world.admin))
        replay.refresh_from_db()
        assert (replay.state, replay.job) == ("pending", None)

    def test_to_the_requester(self, world, replay, refusal):
        assert "a second person must approve" in refusal(world, replay, world.admin)

    def test_once_it_has_expired(self, world, replay, refusal):
        Approval.objects.filter(pk=replay.approval_id).update(expires_at=Now())
        assert "has expired" in refusal(world, replay, world.reviewer)

    def test_if_an_original_took_the_place_of_the_copy(self, world, replay, refusal):
        DeadLetter.objects.update(source="fetched", sealed_original=Record(b"", b"1", []).sealed())
        assert "digest differs" in refusal(world, replay, world.reviewer)

    def test_if_a_dead_letter_was_closed(self, world, replay, refusal):
        DeadLetter.objects.update(state="discarded")
        assert "digest differs" in refusal(world, replay, world.reviewer)

    def test_if_a_dead_letter_was_restored_too_late_to_be_set_aside(self, world, replay, refusal):
        DeadLetter.objects.update(state="open")
        assert "digest differs" in refusal(world, replay, world.reviewer)


def test_an_expired_plan_opens_its_dead_letters(world):
    store(consumer := world.approved())
    replay = asked(world, consumer)
    Approval.objects.filter(pk=replay.approval_id).update(expires_at=Now())
    approvals.expire(replay.approval)
    assert states() == ["open"]


def test_the_approver_sees_the_preview_that_the_requester_saw(world):
    consumer = world.approved(effect="database", idempotency={"strategy": "inbox"})
    old = timezone.now() - timedelta(days=40)
    for error_class in ("KeyError", "KeyError", "OSError"):
        store(consumer, error_class=error_class, source="gone", failed_at=old)
    before = preview(world, consumer, rate=1)["plan"]
    replay = asked(world, consumer, rate=1)
    assert (
        world.api(world.reviewer).get(f"/api/v1/replays/{replay.pk}/plan/").json()["plan"] == before
    )
    assert [(c["error_class"], c["count"]) for c in before["causes"]] == [
        ("KeyError", 2),
        ("OSError", 1),
    ]
    assert (before["seconds"], before["copies"]) == (3, 3)
    page = world.browser(world.reviewer).get(replay.get_absolute_url()).text
    for words in ("older than the inbox remembers", "copy: 3 of 3"):
        assert words in page


def test_the_preview_warns_of_a_consumer_that_is_down_or_paused(world):
    store(consumer := world.approved())
    assert "cannot tell whether" in warnings(world, consumer)
    world.observe(consumer, [])
    assert "is down" in warnings(world, consumer)
    assert "is paused" not in warnings(world, consumer)
    pause = {"consumer": consumer.name, "reason": "Bug", "resume_plan": "Fix"}
    pause["deadline"] = (timezone.now() + timedelta(minutes=5)).isoformat()
    answer = world.api(world.on_call).post("/api/v1/pauses/", pause)
    assert answer.status_code == 201, answer.json()
    assert "is paused" in warnings(world, consumer)


def test_the_preview_counts_earlier_dead_letters_of_the_same_keys_that_are_left_out(world):
    consumer = world.approved(ordering={"key": "orderId"})
    middle, _, _ = (store(consumer, key=b"a", origin_offset=n) for n in (2, 1, 3))
    store(consumer, key=b"b", origin_offset=0)
    store(consumer, key=b"a", origin_offset=0, state="discarded")
    assert "leaves out 1 earlier dead letter " in warnings(
        world, consumer, dead_letters=[middle.pk]
    )
    assert "leaves out" not in warnings(world, consumer)
    assert "come after later records" in warnings(world, consumer)


def test_a_record_that_failed_again_shows_its_history_and_is_warned_of(world):
    consumer = world.approved()
    first = store(consumer, origin_offset=1)
    replay = asked(world, consumer)
    second = store(consumer, origin_offset=2)
    assert "Replayed before" not in warnings(world, consumer)
    Replay.objects.update(offered=1, sent=1, state="finished", counts={"failed": 1})
    replay.items.update(outcome="failed", failed_as=second, is_live=False)
    assert "Replayed before: 1 of 1" in warnings(world, consumer)
    again, browser = asked(world, consumer), world.browser(world.viewer)
    for letter in (first, second):
        items = browser.get(letter.get_absolute_url()).context["items"]
        assert [item.replay for item in items] == [again, replay]
    failed = browser.get(replay.get_absolute_url(), {"outcome": "failed"})
    assert second.get_absolute_url() in failed.text
    assert browser.get(replay.get_absolute_url(), {"outcome": "sent"}).context["rows"] == []


def test_the_page_refuses_a_choice_that_changed_since_its_preview(world):
    consumer = world.approved()
    first, _ = store(consumer), store(consumer)
    browser, path = world.browser(world.on_call), f"/replays/ask/?consumer={consumer}"
    form = {"reason": "Fixed", "rate": 1, "canary": 1, "expected": 2, "up_to": 2**40}
    assert "At least 2 s" in browser.post(path, form | {"preview": ""}).text
    DeadLetter.objects.filter(pk=first.pk).update(state="discarded")
    assert "1 dead letter can be replayed now, not 2" in browser.post(path, form).text
    assert not Replay.objects.exists()
    assert browser.post(path, form | {"expected": 1}).url == Replay.objects.get().get_absolute_url()


def test_a_plan_holds_only_its_consumer_s_dead_letters_and_no_ticks_choose_none(world):
    consumer, foreign = world.approved(), store(world.approved())
    store(consumer)
    assert post(world, consumer, dead_letters=[foreign.pk]).status_code == 409
    assert "No open dead letter" in world.browser(world.on_call).get("/replays/ask/?ticked=1").text


def test_people_who_operate_steer_a_replay_through_the_api(world):
    store(consumer := world.approved())
    approve(world, replay := asked(world, consumer))
    for deed, state in (("pause", "paused"), ("resume", "sending"), ("cancel", "cancelling")):
        path, body = f"/api/v1/replays/{replay.pk}/{deed}/", {"reason": "To look"}
        assert world.api(world.viewer).post(path, body).status_code == 403
        assert world.api(world.on_call).post(path, body).json()["state"] == state
