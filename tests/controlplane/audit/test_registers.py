import csv
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from consumers.pauses import services as pauses
from consumers.pauses.models import Pause
from controlplane.approvals import services as approvals
from controlplane.audit import actions, chain
from tests.controlplane.audit.steps import body, last, lines, pause
from tests.dlq.letters import store
from tests.dlq.replay.asking import asked


def results(api, path):
    return api.get(f"/api/v1/{path}").json()["results"]


def test_history_is_searched_and_paged(world):
    first, _ = world.approved(), world.approved(owner={"team": "payments"})
    between, api = timezone.now().strftime("%Y-%m-%dT%H:%M:%S.%f"), world.api(world.auditor)

    def found(query):
        return [event["position"] for event in results(api, f"audit-events/?{query}")]

    assert found(f"consumer={first}") == [2, 1]
    assert found("person=Reviewer") == found("action=revision") == [4, 2]
    assert found("team=payments") == found(f"until={between}") == [4, 3, 2, 1]
    assert found(f"since={between}") == [5]
    assert found("until=2020-01-01T00:00") == found("team=search") == found("action=no") == []
    page = api.get("/api/v1/audit-events/?limit=3").json()
    assert [event["position"] for event in api.get(page["next"]).json()["results"]] == [2, 1]


def test_others_see_only_what_was_done_to_consumers_and_not_from_where(world, events):
    consumer, api = world.register(), world.api(world.owner)
    api.post(f"/api/v1/consumers/{consumer}/retire/", {"reason": "Replaced"})
    for seen in (results(api, "audit-events/"), lines(api.get("/api/v1/audit-events/export/"))):
        assert {(e["consumer"], e["address"], e["token"]) for e in seen} == {
            (str(consumer), "", "")
        }
    assert api.get("/api/v1/audit-events/1/").status_code == 404
    for path in ("audit-events/evidence/", "held-roles/", "held-roles/export/", "audit-checks/"):
        assert api.get(f"/api/v1/{path}").status_code == 403
    assert "127.0.0.1" not in world.browser(world.owner).get("/history/").text
    assert "from 127.0.0.1" in world.browser(world.auditor).get("/history/").text


def test_the_register_of_pauses_says_who_why_how_long_and_whether_overdue(world):
    late, prompt = pause(world, world.approved()), pause(world, world.approved(), "A deploy")
    now, hour = timezone.now(), timedelta(hours=1)
    Pause.objects.filter(pk=late.pk).update(asked_at=now - 2 * hour, deadline=now - hour)
    pauses.extend(actor=world.owner, pause=late, reason="Still down", deadline=now + hour / 2)
    pauses.resume(actor=world.owner, pause=prompt)
    second, first = results(world.api(world.auditor), "pause-register/")
    assert (first["asked_by"], first["reason"]) == ("on-call", "The ledger is down")
    assert (first["overdue"], first["seconds"] // 3600) == (True, 2)
    assert first["later"] == [f"owner extended {late}. Still down"]
    assert (second["state"], second["ended_by"], second["overdue"]) == ("ended", "owner", False)


def test_one_page_says_who_paused_or_replayed_a_consumer_why_and_who_agreed(world):
    consumer, other = world.approved(), world.approved()
    store(consumer)
    replay = asked(world, consumer, reason="The parser is fixed")
    approvals.approve(actor=world.reviewer, approval=replay.approval, comment="I saw the fix")
    pause(world, consumer)
    pause(world, other, "Another matter")
    query = f"consumer={consumer}&since={timezone.now() - timedelta(30):%Y-%m-%dT00:00}"
    page = world.browser(world.auditor).get(f"/history/interventions/?{query}").text
    for fact in ("The ledger is down", "The parser is fixed", "<b>reviewer</b>", "I saw the fix"):
        assert fact in page
    assert "Another matter" not in page
    [entry] = results(world.api(world.auditor), "replay-register/")
    assert (entry["decision"], entry["decided_by"]) == ("approved", "reviewer")
    assert (entry["what"], entry["outcome"]) == (f"1 record to {consumer}.replay", "1 not sent.")


def test_a_period_lists_what_was_under_way_as_it_began(world):
    consumer = world.approved()
    store(consumer)
    ended, lasting = pause(world, consumer, "Brief"), pause(world, consumer, "Long")
    asked(world, consumer, reason="Waiting")
    pauses.resume(actor=world.owner, pause=ended)
    pause(world, world.approved(), "Another matter")
    since = timezone.now().strftime("%Y-%m-%dT%H:%M:%S.%f")
    pauses.resume(actor=world.owner, pause=lasting)
    pause(world, consumer, "New")
    api = world.api(world.auditor)

    def reasons(register):
        rows = results(api, f"{register}/?consumer={consumer}&since={since}")
        return [row["reason"] for row in rows]

    assert reasons("interventions") == ["New", "Waiting", "Long"]
    assert reasons("pause-register") == ["New", "Long"]


def test_what_a_timer_does_later_has_the_ticket_of_the_request(world):
    consumer, api = world.approved(), world.api(world.on_call)
    terms = {"reason": "A deploy", "resume_plan": "None", "resumes_itself": True}
    terms |= {"consumer": consumer.name, "deadline": timezone.now() + timedelta(minutes=5)}
    api.post("/api/v1/pauses/", terms, headers={"Towpath-Ticket": "CHG-7"})
    Pause.objects.update(deadline=timezone.now())
    pauses.lapse(Pause.objects.get())
    found = results(api, "audit-events/?ticket=CHG-7")
    assert [event["action"] for event in found] == ["pause.ended", "pause.asked"]


def test_what_people_do_to_a_dead_letter_is_listed_as_an_exception(world):
    letter = store(world.approved(replay={"allowRepair": True}), b'{"amount": 1}').pk
    api, why = world.api(world.reviewer), {"reason": "To see"}
    chosen = {"dead_letters": [letter], **why}
    api.post(f"/api/v1/dead-letters/{letter}/reveal/", why)
    api.post(f"/api/v1/dead-letters/{letter}/download/", why)
    api.post("/api/v1/dead-letter-actions/export/", chosen)
    api.put(f"/api/v1/repairs/{letter}/", {"payload": '{"amount": 2}'})
    api.post("/api/v1/dead-letter-actions/", {"verb": "discard", **chosen})
    found = [each["exception"] for each in results(api, "exceptions/")]
    assert found == ["discard", "repair", "download", "download", "reveal"]


def test_exceptions_say_whether_a_second_person_has_looked(world):
    world.cluster.allow_self_approval = True
    world.cluster.save()
    approvals.approve(actor=world.reviewer, approval=world.register(world.reviewer).latest.approval)
    for number in (1, 2):
        subject = chain.Subject("replay", f"replay {number}", str(number))
        chain.append(world.on_call, "replay.approved", subject, details={"broke_glass": True})
    chain.append(world.reviewer, "break-glass.reviewed", subject, reason="It was needed")
    chain.append(None, "dead-letters.purged", subject)
    found = results(world.api(world.auditor), "exceptions/")
    assert [(each["exception"], each["review"], each["reviewed_by"]) for each in found] == [
        ("break-glass", "reviewed", "reviewer"),
        ("break-glass", "unreviewed", None),
        ("self-approval", "", None),
    ]
    assert "Unreviewed" in world.browser(world.auditor).get("/history/exceptions/").text


@pytest.mark.parametrize("page", ["", "interventions/", "pauses/"])
def test_a_register_is_downloaded_as_filtered_and_that_is_recorded(world, page):
    consumer, _ = pause(world, world.approved(), "=cmd()").consumer, pause(world, world.approved())
    query = f"consumer={consumer}&person=on-call&download=csv"
    text = body(world.browser(world.auditor).get(f"/history/{page}?{query}"))
    assert [row["reason"] for row in csv.DictReader(text.splitlines())] == ["'=cmd()"]
    event = last("audit.exported")
    assert (event.actor, event.details["filter"]["person"]) == ("auditor", "on-call")


def test_a_filter_that_cannot_be_read_exports_nothing(world, events):
    assert world.api(world.auditor).get("/api/v1/audit-events/export/?since=x").status_code == 400
    page = world.browser(world.auditor).get("/history/?since=x&download=csv")
    assert not page.streaming
    assert not events.filter(action="audit.exported").exists()


def test_a_register_makes_no_more_queries_for_more_rows(world):
    browser, counts = world.browser(world.auditor), []
    for more in (1, 3):
        for _ in range(more):
            pause(world, world.approved())
        browser.get("/history/")
        with CaptureQueriesContext(connection) as queries:
            for page in ("", "interventions/"):
                assert "The ledger is down" in browser.get(f"/history/{page}").text
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("actor", "action", "subject", "sentence"),
    [
        ("owner", "pause.asked", "pause 1 of billing", "owner asked for pause 1 of billing."),
        ("owner", "replay.sent-back", "replay 2", "owner sent back replay 2 of billing."),
        ("", "replay.finished", "replay 2", "Replay 2 of billing finished."),
        ("owner", "token.issued", "{ci}", "owner issued the token “{ci}” of billing."),
        (
            "owner",
            "dead-letters.purge-started",
            "",
            "owner began to purge dead letters of billing.",
        ),
    ],
)
def test_an_event_reads_as_a_sentence(actor, action, subject, sentence):
    assert actions.sentence(actor, action, subject, "billing") == sentence
