from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pgtrigger
import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction

from controlplane.accounts import services
from controlplane.accounts.models import Team, User
from controlplane.audit import chain
from controlplane.audit.models import AuditEvent


@pytest.fixture
def events(world):
    for name in ("one", "two", "three"):
        services.create_team(actor=world.admin, name=name)
    return AuditEvent.objects.order_by("position")


def test_on_the_record_a_change_fails_with_its_event(world):
    with patch.object(AuditEvent, "save", side_effect=DatabaseError), pytest.raises(DatabaseError):
        services.create_team(actor=world.admin, name="unrecorded")
    assert not Team.objects.filter(name="unrecorded").exists()


def test_on_the_record_the_database_refuses_to_change_history(events):
    for tamper in (lambda: events.update(actor="someone"), events.delete):
        with pytest.raises(DatabaseError, match="Cannot update or delete"), transaction.atomic():
            tamper()


@pytest.mark.parametrize(
    ("tamper", "finding"),
    [
        (lambda events: events.filter(position=2).update(reason="forged"), "Event 2 was altered"),
        (lambda events: events.filter(position=2).delete(), "Event 2 is missing"),
        (lambda events: events.filter(position=3).delete(), "cut off after event 2"),
    ],
)
def test_on_the_record_an_altered_history_shows(events, capsys, tamper, finding):
    call_command("verify_audit")
    assert "whole: 3 events" in capsys.readouterr().out
    with pgtrigger.ignore("audit.AuditEvent:append_only"):
        tamper(events)
    with pytest.raises(CommandError, match=finding):
        call_command("verify_audit")


def test_on_the_record_concurrent_writers_make_one_chain(transactional_db):
    admin = User.objects.create(username="admin", is_admin=True)

    def write(writer):
        for number in range(10):
            services.create_team(actor=admin, name=f"team-{writer}-{number}")
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert chain.verify().position == 40


def test_on_the_record_there_are_no_secrets(world):
    api = world.api(world.admin)
    api.post("/api/v1/users/", {"username": "new", "password": "first long secret"})
    api.patch("/api/v1/users/new/", {"password": "second long secret", "is_on_call": True})
    token = api.post("/api/v1/tokens/", {"name": "ci"}).json()["token"]
    history = api.get("/api/v1/audit-events/")
    assert history.json()["results"][1]["details"] == {
        "password": "reset",
        "is_on_call": {"before": False, "after": True},
    }
    assert "long secret" not in history.text
    assert token not in history.text


def test_history_is_filtered_and_paged(world):
    first, _ = world.approved(), world.approved()
    api = world.api(world.auditor)

    def actions(query):
        return [e["action"] for e in api.get(f"/api/v1/audit-events/?{query}").json()["results"]]

    assert actions(f"consumer={first}") == ["revision.approved", "consumer.registered"]
    assert actions("actor=reviewer") == actions("action=revision") == ["revision.approved"] * 2
    assert actions("until=2020-01-01T00:00") == []
    page = api.get("/api/v1/audit-events/?limit=3").json()
    assert [e["position"] for e in api.get(page["next"]).json()["results"]] == [2, 1]


def test_only_auditors_and_admins_see_the_history_of_people(world, events):
    assert world.api(world.owner).get("/api/v1/audit-events/").json()["results"] == []
    assert "team.created" in world.browser(world.auditor).get("/history/").text
