import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.http import QueryDict

from controlplane.audit.models import AuditEvent
from controlplane.errors import Conflict
from controlplane.jobs import leases
from controlplane.jobs.models import Job
from dlq.actions import running, services
from dlq.actions.notes import history_of
from dlq.actions.scope import Choice
from dlq.models import Action, DeadLetter, FailureGroup
from tests.controlplane.world import World, errors
from tests.dlq.letters import ask, store

ACTIONS = "/api/v1/dead-letter-actions/"
MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def consumer(world):
    return world.approved()


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(running, "BATCH_SIZE", 2)
    monkeypatch.setattr(running, "_BATCHES_IN_A_STEP", 1)


def act(actor, verb, *letters, **asked):
    query = "&".join(["ticked=1", *(f"pick={each.pk}" for each in letters)]) if letters else ""
    if verb == "discard":
        asked.setdefault("reason", "Test data")
    return services.act(actor=actor, verb=verb, choice=Choice.of(actor, QueryDict(query)), **asked)


def notes_of(actor, subject):
    return [entry for entry in history_of(actor, subject) if entry.verb == "note"]


def states():
    return list(DeadLetter.objects.order_by("pk").values_list("state", flat=True))


def events(action):
    return list(AuditEvent.objects.filter(action=action).order_by("position"))


def finish(action):
    while Job.objects.filter(pk=action.job_id, finished_at=None).exists():
        assert leases.run_step(action.job_id) or Job.objects.get(pk=action.job_id).finished_at
    action.refresh_from_db()


def confirm(browser, url, page, **fields):
    scope = page.context["scope"]
    return browser.post(url, {"up_to": scope.up_to, "expected": scope.total, **fields}, follow=True)


def test_a_discard_is_reversed_by_a_restore_and_both_are_in_the_history(world, consumer):
    letter, other = store(consumer), store(consumer)
    act(world.owner, "discard", letter)
    consumer.refresh_from_db()
    assert (states(), consumer.open_dead_letters) == (["discarded", "open"], 1)

    act(world.on_call, "restore")

    consumer.refresh_from_db()
    assert (states(), consumer.open_dead_letters) == (["open", "open"], 2)
    assert [(e.author, e.deed, e.text) for e in history_of(world.auditor, letter)] == [
        ("on-call", "restored it", ""),
        ("owner", "discarded it", "Test data"),
    ]
    assert history_of(world.owner, other) == []


def test_later_arrivals_are_not_in_a_scope_that_was_shown(world, consumer):
    store(consumer)
    browser, url = world.browser(world.owner), "/dead-letters/act/discard/?state=open"
    page = browser.get(url)
    store(consumer)
    assert "Discarded 1 dead letter." in confirm(browser, url, page, reason="Test data").text
    assert states() == ["discarded", "open"]


def test_a_scope_that_has_grown_is_shown_again(world, consumer):
    first, _ = store(consumer), store(consumer)
    act(world.owner, "discard", first)
    browser, url = world.browser(world.owner), "/dead-letters/act/discard/"
    page = browser.get(url)
    act(world.on_call, "restore", first)
    assert "grown from 1 to 2" in confirm(browser, url, page, reason="Test data").text
    assert states() == ["open", "open"]


@pytest.mark.parametrize("query", ["ticked=1", "sate=open", "since=yesterday", "pick=x"])
def test_a_choice_that_cannot_be_read_never_means_all(world, consumer, query):
    store(consumer)
    form = {"reason": "Test data", "up_to": 10**9, "expected": 10}
    response = world.browser(world.owner).post(f"/dead-letters/act/discard/?{query}", form)
    assert (response.status_code, states()) == (200, ["open"])


def test_what_is_left_out_is_counted_with_why(world, consumer):
    foreign = world.register(world.outsider, name="indexer", owner={"team": "search"})
    letters = [store(consumer), store(consumer), store(foreign)]
    ask(world, consumer, letters[:1])
    api, asked = world.api(world.owner), {"verb": "discard", "filter": {}}

    scope = api.post(f"{ACTIONS}preview/", asked).json()
    done = api.post(ACTIONS, {**asked, "reason": "Test data"}).json()

    assert (scope["consumers"], done["done"]) == ({consumer.name: 1}, 1)
    refusal = "To assign, note, discard or restore, you need the operate role in search"
    left_out = {"In a replay.": 1, f"indexer: {refusal}, or to be on-call.": 1}
    assert scope["left_out"] == done["left_out"] == left_out
    assert states() == ["in-replay", "discarded", "open"]


@pytest.mark.parametrize("role", ["viewer", "auditor", "outsider"])
def test_only_those_who_work_on_a_consumer_act_or_are_assigned(world, consumer, role):
    letter, person = store(consumer), getattr(world, role)
    for subject in ({"dead_letters": [letter.pk]}, {"group": letter.group_id}):
        for asked in ({"verb": "note", "note": "Seen"}, {"verb": "assign", "assignee": "owner"}):
            assert world.api(person).post(ACTIONS, subject | asked).status_code == 403
        asked = {**subject, "verb": "assign", "assignee": person.username}
        assert "cannot work on" in errors(world.api(world.owner).post(ACTIONS, asked))["assignee"]
    assert not Action.objects.exists()


def test_the_assign_page_offers_those_who_can_work_on_it(world, consumer):
    letter, browser, url = store(consumer), world.browser(world.owner), "/dead-letters/act/assign/"
    page = browser.get(url)
    offered = [name for name, _ in page.context["form"].fields["assignee"].widget.choices]
    assert offered == ["", "admin", "on-call", "owner", "reviewer"]
    for name, assignee in (("reviewer", world.reviewer), ("", None)):
        confirm(browser, url, page, assignee=name)
        browser.post(f"/dead-letters/groups/{letter.group_id}/assign/", {"assignee": name})
        found = DeadLetter.objects.get()
        assert found.assignee == found.group.assignee == assignee
    assert "Already assigned to nobody" in confirm(browser, url, page, assignee="").text


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"verb": "discard", "filter": {}}, "reason"),
        ({"verb": "discard", "reason": "x"}, "non_field_errors"),
        ({"verb": "discard", "reason": "x", "dead_letters": []}, "dead_letters"),
        ({"verb": "discard", "reason": "x", "filter": {"sate": "open"}}, "non_field_errors"),
        ({"verb": "discard", "reason": "x", "group": 1}, "group"),
        ({"verb": "assign", "filter": {}}, "assignee"),
        ({"verb": "note", "filter": {}, "note": "x", "reason": "x"}, "reason"),
        ({"verb": "note", "filter": {}, "note": "a\x00b"}, "note"),
        ({"verb": "note", "filter": {}, "note": "Card 4111 1111 1111 1111"}, "note"),
        ({"verb": "discard", "filter": {}, "reason": "Sent Bearer abc123def456"}, "reason"),
        ({"verb": "purge", "filter": {}, "reason": "x"}, "verb"),
    ],
)
def test_a_wrong_request_names_its_field(world, consumer, body, field):
    store(consumer)
    assert field in errors(world.api(world.admin).post(ACTIONS, body))


def test_a_note_is_as_private_as_a_payload(world, consumer):
    letter, api = store(consumer), world.api(world.owner)
    for subject in ({"dead_letters": [letter.pk]}, {"group": letter.group_id}):
        assert "alert" not in api.post(ACTIONS, {"verb": "note", "note": MARKUP, **subject}).text

    for subject, name in ((letter, "dead_letter"), (letter.group, "group")):
        assert [note.text for note in notes_of(world.viewer, subject)] == [MARKUP]
        for stranger in (world.auditor, world.outsider):
            [entry] = world.api(stranger).get(f"{ACTIONS}history/?{name}={subject.pk}").json()
            assert (entry["author"], entry["text"]) == ("owner", None)
        page = world.browser(world.viewer).get(subject.get_absolute_url()).text
        assert "&lt;script&gt;alert(1)" in page
    assert len(events("dead-letters.noted") + events("failure-group.noted")) == 2
    assert "alert" not in str([*AuditEvent.objects.values(), *Action.objects.values()])


def test_the_audit_event_has_counts_reason_and_filter_but_no_search_text(world, consumer):
    for _ in range(3):
        store(consumer, b'{"name": "zanzibar"}', key=b"zanzibar")
    criteria = {"state": "open", "text": "zanzibar", "key": "zanzibar"}
    world.api(world.owner).post(ACTIONS, {"verb": "discard", "reason": "Test", "filter": criteria})
    [event] = events("dead-letters.discarded")
    assert (event.actor, event.consumer, event.reason) == ("owner", consumer.name, "Test")
    recorded = {"state": "open", "text": "(not recorded)", "key": "(not recorded)"}
    assert event.details == {"records": 3, "left_out": 0, "filter": recorded}


def test_a_large_action_runs_in_steps_over_what_it_froze(world, consumer, small_batches):
    letters = [store(consumer) for _ in range(5)]
    action = act(world.owner, "discard")
    assert set(states()) == {"open"}
    store(consumer)
    ask(world, consumer, letters[4:])

    leases.run_step(action.job_id)
    page = world.browser(world.owner).get(action.get_absolute_url()).text
    assert "2 of 5 discarded" in page
    assert " left." in page
    listed = world.browser(world.auditor).get(f"/dead-letters/actions/?consumer={consumer}")
    assert "Discard 5 dead letters" in listed.text
    finish(action)

    assert (action.state, action.done, action.left_out) == ("finished", 4, {"In a replay.": 1})
    assert states() == [*["discarded"] * 4, "in-replay", "open"]
    assert [event.details["records"] for event in events("dead-letters.discard-started")] == [5]
    assert [event.details["records"] for event in events("dead-letters.discarded")] == [4]


def test_a_killed_or_frozen_worker_repeats_and_loses_nothing(world, consumer, small_batches):
    letters = [store(consumer) for _ in range(5)]
    action = act(world.owner, "note", note="Seen")
    frozen = leases.take(action.job_id)
    run = running.run

    def die(*args):
        run(*args)
        raise SystemExit

    with patch.object(running, "run", die), pytest.raises(SystemExit):
        running.run_job(frozen)
    Job.objects.update(due_at=Now())
    leases.run_step(action.job_id)
    with pytest.raises(leases.LeaseLost):
        running.run_job(frozen)
    finish(action)

    assert (action.reached, action.done) == (5, 5)
    assert [len(notes_of(world.owner, letter)) for letter in letters] == [1] * 5


def test_cancelling_keeps_what_is_done_and_spares_the_rest(world, consumer, small_batches):
    for _ in range(5):
        store(consumer)
    action = act(world.owner, "discard")
    leases.run_step(action.job_id)
    url = f"{ACTIONS}{action.pk}/cancel/"

    statuses = [world.api(p).post(url).status_code for p in (world.viewer, *[world.on_call] * 2)]
    finish(action)

    assert statuses == [403, 200, 409]
    assert (action.state, states().count("discarded")) == ("cancelled", 2)
    [event] = events("dead-letters.discard-cancelled")
    assert (event.actor, event.details) == ("on-call", {"not_reached": 3})


def test_an_action_stops_when_its_actor_loses_the_role(world, consumer, small_batches):
    for _ in range(5):
        store(consumer)
    action = act(world.owner, "discard")
    leases.run_step(action.job_id)
    world.owner.memberships.all().delete()
    finish(action)
    [(why, number)] = action.left_out.items()
    assert (states().count("discarded"), number) == (2, 3)
    assert "you need the operate role" in why


@pytest.mark.django_db(transaction=True)
def test_two_people_acting_at_once_cannot_act_on_a_record_twice():
    with patch("controlplane.jobs.tasks.work"):
        world = World()
        consumers = [world.approved(), world.approved()]
    letters = [store(consumer) for consumer in consumers * 5]
    both_frozen, freeze = threading.Barrier(2), running.freeze

    def freeze_together(*args):
        total = freeze(*args)
        both_frozen.wait(timeout=30)
        return total

    def discard(actor, chosen):
        with closing(connection):
            return act(actor, "discard", *chosen)

    with patch.object(running, "freeze", freeze_together), ThreadPoolExecutor() as pool:
        people = [world.owner, world.on_call]
        actions = list(pool.map(discard, people, [letters[:8], letters[2:]]))

    assert sorted(action.done for action in actions) == [2, 8]
    assert {"Already discarded.": 6} in [action.left_out for action in actions]
    assert [len(history_of(world.owner, letter)) for letter in letters] == [1] * 10
    assert [type(each).objects.get(pk=each.pk).open_dead_letters for each in consumers] == [0, 0]


def test_a_record_in_a_replay_cannot_be_discarded(world, consumer):
    ask(world, consumer, [letter := store(consumer)])
    with pytest.raises(Conflict, match="In a replay"):
        act(world.admin, "discard", letter)


@pytest.mark.parametrize("role", ["owner", "auditor"])
@pytest.mark.parametrize("verb", ["assign", "note", "discard", "restore", "export"])
def test_a_scope_keeps_text_as_text(world, consumer, role, verb):
    store(consumer, MARKUP.encode(), MARKUP)
    response = world.browser(getattr(world, role)).get(f"/dead-letters/act/{verb}/")
    assert response.status_code == 200
    assert MARKUP not in response.text
    assert role == "owner" or "alert(1)" not in response.text


def test_ticked_groups_are_assigned_noted_and_discarded_together(world, consumer):
    one, two, _ = (store(consumer, error_class=name).group for name in ("One", "Two", "Three"))
    services.assign_group(actor=world.owner, group=one, assignee=world.on_call)
    browser = world.browser(world.owner)
    ticks = f"?by=cause&ticked=1&pick=group-{one.pk}&pick=group-{two.pk}"
    assert f'value="group-{one.pk}"' in browser.get("/dead-letters/").text

    assert "Assign 2 failure groups" in browser.get(f"/dead-letters/act/assign/{ticks}").text
    browser.post(f"/dead-letters/act/assign/{ticks}", {"assignee": "on-call"})
    browser.post(f"/dead-letters/act/note/{ticks}", {"note": "One cause"})
    world.browser(world.outsider).post(f"/dead-letters/act/note/{ticks}", {"note": "Not theirs"})
    assert set(FailureGroup.objects.filter(assignee=world.on_call)) == {one, two}
    assert [n.text for group in (one, two) for n in notes_of(world.owner, group)] == [
        "One cause"
    ] * 2

    url = f"/dead-letters/act/discard/{ticks}"
    confirm(browser, url, browser.get(url), reason="Test data")
    assert states() == ["discarded", "discarded", "open"]
    assert events("dead-letters.discarded")[0].details["filter"] == {"group": f"{one.pk},{two.pk}"}


def test_a_limit_in_the_api_s_filter_is_refused_rather_than_ignored(world, consumer):
    store(consumer), store(consumer)
    body = {"verb": "discard", "reason": "Just one", "filter": {"limit": "1"}}
    response = world.api(world.owner).post(ACTIONS, body, format="json")
    assert ("limit" in errors(response)["filter"], states()) == (True, ["open", "open"])
