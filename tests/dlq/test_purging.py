from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import DatabaseError
from django.db.models import F

from controlplane.audit.models import AuditEvent
from controlplane.errors import Conflict
from dlq import states as transitions
from dlq import tasks
from dlq.actions import services
from dlq.actions.notes import history_of
from dlq.models import Action, BlockingRecord, DeadLetter, FailureGroup
from dlq.privacy.projection import Projector
from dlq.purging import by_key, timer
from dlq.records import Record
from tests.controlplane.world import errors
from tests.dlq.letters import ask, store
from tests.dlq.test_actions import act, consumer, events, finish, notes_of, small_batches, states

__all__ = ["consumer", "small_batches"]

KEY = b"customer-7731"
PRIVATE = ("sealed_record", "sealed_original", "sealed_glance", "key_hash", "terms")


def pass_days(days):
    DeadLetter.objects.update(closed_at=F("closed_at") - timedelta(days, seconds=1))
    tasks.purge()


def purged():
    rows = DeadLetter.objects.order_by("pk").values_list("purged_at", *PRIVATE)
    return [bool(at) and set(private) == {None} for at, *private in rows]


def request_for(consumer, **more):
    return {"consumer": consumer.name, "key": KEY.decode(), "reason": "Case 88", **more}


def test_closed_payloads_are_purged_in_time_and_open_ones_never(world, consumer):
    letters = [store(consumer) for _ in range(5)]
    ask(world, consumer, letters[1:4])
    act(world.owner, "discard", letters[0])
    for letter, state in zip(letters[1:3], ("resolved", "failed-again"), strict=True):
        transitions.move(consumer, DeadLetter.objects.filter(pk=letter.pk), "in-replay", state)

    pass_days(29)
    assert not any(purged())
    pass_days(1)

    assert purged() == [True, True, True, False, False]
    assert states() == ["discarded", "resolved", "failed-again", "in-replay", "open"]
    [event] = events("dead-letters.purged")
    assert (event.actor, event.details) == ("", {"records": 3, "after_days": 30})
    letters[0].refresh_from_db()
    assert [e.verb for e in history_of(world.auditor, letters[0])] == ["purge", "discard"]


def test_a_restore_stops_the_clock_and_comes_too_late_after_a_purge(world, consumer):
    restored, late = store(consumer), store(consumer)
    act(world.owner, "discard")
    pass_days(29)
    act(world.owner, "restore", restored)
    pass_days(100)
    assert purged() == [False, True]
    with pytest.raises(Conflict, match="Already purged"):
        act(world.owner, "restore", late)
    for url in (late.get_absolute_url(), "/dead-letters/", f"/api/v1/dead-letters/{late.pk}/"):
        assert world.browser(world.owner).get(url).status_code == 200
    with pytest.raises(DatabaseError):
        DeadLetter.objects.filter(pk=late.pk).update(sealed_glance=b"again")


def test_only_an_approved_revision_changes_the_time(world, consumer):
    store(consumer)
    store(world.register(purgeAfterDays=1))
    act(world.owner, "discard")
    revision = world.revise(consumer, purgeAfterDays=1)
    pass_days(2)
    assert purged() == [False, False]
    world.approve(revision)
    tasks.purge()
    assert purged() == [True, False]


def test_the_timer_works_in_batches_and_takes_consumers_in_turn(world, consumer, monkeypatch):
    monkeypatch.setattr(timer, "BATCH_SIZE", 2)
    for owner in [consumer] * 5 + [world.approved()]:
        store(owner)
    act(world.owner, "discard")
    DeadLetter.objects.update(closed_at=F("closed_at") - timedelta(31))
    timer.purge_expired(seconds=0)
    assert (sum(purged()), purged()[-1]) == (3, True)
    timer.purge_expired()
    assert all(purged())


def test_notes_and_a_groups_message_go_with_the_last_payload(world, consumer):
    first, last = (store(consumer, message="Nobody is called Zanzibar") for _ in range(2))
    act(world.owner, "note", note="About Zanzibar")
    services.note_group(actor=world.owner, group=first.group, note="All Zanzibar")
    act(world.owner, "discard", first)
    pass_days(30)
    first.refresh_from_db()
    assert [notes_of(world.owner, each)[0].text for each in (first, last, last.group)] == [
        *(None, "About Zanzibar", "All Zanzibar")
    ]
    assert "Zanzibar" in FailureGroup.objects.get().message

    act(world.owner, "discard", last)
    pass_days(30)

    assert not Action.objects.exclude(sealed_note=None).exists()
    assert FailureGroup.objects.get().message == ""
    store(consumer, message="Nobody is called Zanzibar")
    assert "Zanzibar" in FailureGroup.objects.get().message


def test_a_key_is_purged_once_its_open_dead_letters_are_confirmed(world, consumer):
    closed, _ = store(consumer, key=KEY), store(consumer, key=KEY)
    store(consumer, key=KEY + b"0")
    store(world.approved(), key=KEY)
    act(world.owner, "discard", closed)
    browser, url = world.browser(world.reviewer), f"/consumers/{consumer}/purge/"
    form = request_for(consumer, encoding="text")

    found = browser.post(url, form).context["found"]
    assert (found.total, found.open) == (2, 1)
    assert "Confirm that number" in browser.post(url, {**form, "total": 2}).text
    assert not any(purged())
    response = browser.post(url, {**form, "total": 2, "open": 1}, follow=True)

    assert "2 of 2 purged" in response.text
    assert purged() == [True, True, False, False]
    assert states() == ["discarded", "discarded", "open", "open"]
    assert events("dead-letters.key-looked-up")
    assert events("dead-letters.key-purge-asked")[0].details["open"] == 1
    kept = [response.redirect_chain, *AuditEvent.objects.values(), *Action.objects.values()]
    assert KEY.decode() not in str(kept)


def test_a_purge_takes_the_keys_notes_and_blocking_copy_with_it(world, consumer):
    letter, other = store(consumer, key=KEY), store(consumer)
    act(world.owner, "note", note="Quotes both")
    for note in (f"Started with {KEY.decode()}.", "The tax table is out of date"):
        services.note_group(actor=world.owner, group=letter.group, note=note)
    for offset, key in enumerate((KEY, b"other")):
        sealed = Record(key, b"{}", []).sealed()
        place = {"topic": "orders", "partition": 0, "offset": offset}
        BlockingRecord.objects.create(consumer=consumer, sealed_record=sealed, **place)
    api = world.api(world.reviewer)

    asked = request_for(consumer, key=KEY.hex(), encoding="hex", total=1, open=1)
    assert api.post("/api/v1/purges/", asked).json()["done"] == 1

    assert [note.text for note in notes_of(world.owner, other)] == [None]
    on_group = [note.text for note in notes_of(world.owner, letter.group)]
    assert on_group == ["The tax table is out of date", None]
    gone, kept = (
        api.get(f"/api/v1/blocking-records/{copy.pk}/").json()
        for copy in BlockingRecord.objects.order_by("offset")
    )
    assert (gone["content"], gone["absence"]) == (None, "Its copy was purged on request.")
    assert kept["content"]


@pytest.mark.parametrize("role", ["owner", "on_call", "auditor", "outsider"])
def test_purging_a_key_needs_the_approve_role(world, consumer, role):
    api = world.api(getattr(world, role))
    assert api.post("/api/v1/purges/preview/", request_for(consumer)).status_code == 403
    assert api.post("/api/v1/purges/", request_for(consumer, total=1)).status_code == 403


@pytest.mark.parametrize(
    ("change", "field", "sentence"),
    [
        ({"reason": "Erase CUSTOMER-7731, please"}, "reason", "Leave the key out"),
        ({"encoding": "hex"}, "key", "hexadecimal"),
        ({"key": "unknown"}, None, "holds nothing"),
        ({"total": 1}, None, "grown from 1 to 2"),
        ({}, None, "A replay holds 1 dead letter"),
    ],
)
def test_a_purge_that_should_not_happen_says_why(world, consumer, change, field, sentence):
    ask(world, consumer, [store(consumer, key=KEY) for _ in range(2)][:1])
    asked = request_for(consumer, total=2, open=1) | change
    assert sentence in errors(world.api(world.admin).post("/api/v1/purges/", asked))[field]
    assert not any(purged())


def test_a_large_purge_spares_what_is_restored_or_replayed_meanwhile(
    world, consumer, small_batches
):
    letters = [store(consumer, key=KEY) for _ in range(4)]
    act(world.owner, "discard", letters[0])
    asked = {"consumer": consumer, "key": KEY, "reason": "Case 88", "total": 4, "open": 3}
    action = by_key.purge(actor=world.reviewer, **asked)
    act(world.owner, "restore", letters[0])
    ask(world, consumer, letters[1:2])
    finish(action)
    assert purged() == [False, False, True, True]
    assert action.left_out == {"Restored meanwhile.": 1, "In a replay.": 1}


def test_a_key_is_purged_from_a_record_that_could_not_be_masked(world, consumer):
    with patch.object(Projector, "project", side_effect=ValueError):
        store(consumer, key=KEY)
    world.api(world.reviewer).post("/api/v1/purges/", request_for(consumer, total=1, open=1))
    assert purged() == [True]
