from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier
from unittest.mock import patch

import pytest
from django.db import DatabaseError, connection, transaction
from django.utils import timezone

from controlplane.accounts import services
from controlplane.accounts.models import Team, User
from controlplane.audit import chain, checking, refusals
from controlplane.audit.models import AuditEvent, Head
from tests.controlplane.audit.steps import last
from tests.controlplane.world import errors


def test_on_the_record_a_change_fails_with_its_event(world):
    with patch.object(AuditEvent, "save", side_effect=DatabaseError), pytest.raises(DatabaseError):
        services.create_team(actor=world.admin, name="unrecorded")
    assert not Team.objects.filter(name="unrecorded").exists()


@pytest.mark.parametrize("sql", ["update {} set actor = 'x'", "delete from {}", "truncate {}"])
def test_on_the_record_the_database_refuses_to_change_history(events, sql):
    with (
        pytest.raises(DatabaseError, match=r"Cannot (update or delete|truncate)"),
        transaction.atomic(),
    ):
        connection.cursor().execute(sql.format("audit_auditevent"))


def test_on_the_record_concurrent_writers_make_one_chain(transactional_db):
    admin, together = User.objects.create(username="admin", is_admin=True), Barrier(6)

    def write(writer):
        together.wait()
        for number in range(10):
            services.create_team(actor=admin, name=f"team-{writer}-{number}")
            refusals.record("all", None, "request.refused", chain.Subject("request", "GET /"))
            assert checking.verify().state == "whole"
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    check = checking.verify()
    assert (check.state, check.position) == ("whole", 60 + refusals.LISTED)


def test_on_the_record_there_are_no_secrets(world):
    api = world.api(world.admin)
    api.post("/api/v1/users/", {"username": "new", "password": "first long secret"})
    api.patch("/api/v1/users/new/", {"password": "second long secret"})
    token = api.post("/api/v1/tokens/", {"name": "ci"}).json()["token"]
    assert last("user.created").subject == "new"
    history = api.get("/api/v1/audit-events/").text
    assert "long secret" not in history
    assert token not in history


def test_whatever_postgresql_would_respell_still_verifies(world):
    odd = {"big": 1e22, "small": 1e-7, "nul": "a\x00b", "é": ["😀", 2**70], "at": timezone.now()}
    chain.append(None, "team.changed", world.team, reason="\x00", details=odd)
    assert checking.verify().state == "whole"


def test_a_clock_that_goes_back_does_not_put_events_out_of_order(world, events):
    Head.objects.update(at=(ahead := timezone.now() + timedelta(minutes=1)))
    services.create_team(actor=world.admin, name="four")
    assert events.last().at == ahead


def test_an_event_names_its_request(world):
    consumer = world.register()
    response = world.api(world.owner).post(
        f"/api/v1/consumers/{consumer}/retire/",
        {"reason": "Replaced"},
        headers={"Towpath-Ticket": " CHG-42 ", "X-Request-ID": "chosen"},
    )
    event = last("consumer.retired")
    assert (event.actor, event.team, event.ticket) == ("owner", "payments", "CHG-42")
    assert (event.address, event.request_id) == ("127.0.0.1", response["X-Request-ID"])
    assert event.request_id != "chosen"
    assert event.token.startswith("test (")


def test_a_form_with_a_reason_takes_a_ticket(world):
    consumer, browser = world.register(), world.browser(world.reviewer)
    assert 'name="ticket"' in browser.get(consumer.latest.get_absolute_url()).text
    approval = consumer.latest.approval
    browser.post(
        f"/approvals/{approval.pk}/approve/", {"ticket": "CHG-7", "digest": approval.digest}
    )
    assert last("revision.approved").ticket == "CHG-7"


@pytest.mark.parametrize("ticket", ["x" * 201, "a\x07b"])
def test_an_unfit_ticket_stops_the_request(world, ticket):
    headers = {"Towpath-Ticket": ticket}
    response = world.api(world.admin).post("/api/v1/teams/", {"name": "new"}, headers=headers)
    assert "200 printable characters" in errors(response)["Towpath-Ticket"]
    assert not Team.objects.filter(name="new").exists()


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.1, 192.0.2.2", "192.0.2.2"),
        (2, "192.0.2.1, 192.0.2.2:4431, 192.0.2.3", "192.0.2.2"),
        (1, "[2001:db8::1]:443", "2001:db8::1"),
        (2, "192.0.2.1", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
    ],
)
def test_only_our_own_proxies_name_the_source(world, settings, proxies, forwarded, address):
    settings.TOWPATH_PROXIES, headers = proxies, {"X-Forwarded-For": forwarded}
    world.api(world.admin).post("/api/v1/teams/", {"name": "new"}, headers=headers)
    assert last("team.created").address == address


def test_a_revision_records_what_it_changes(world):
    world.revise(world.approved(topics=["orders"]), topics=["refunds"])
    assert last("revision.proposed").details["topics"] == chain.changed(["orders"], ["refunds"])
