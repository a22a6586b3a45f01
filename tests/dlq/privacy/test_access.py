import zlib
from base64 import b64decode
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from controlplane.audit.models import AuditEvent
from dlq import access
from dlq.models import Grant
from tests.controlplane.world import errors
from tests.dlq.letters import ask, store
from tests.dlq.privacy.sight import found

SECRET = "Quixote"
PAYLOAD = b'{"name":"Quixote"}'


def everything_seen_by(world, user, letter, replay):
    urls = [
        *("/", "/dead-letters/", letter.get_absolute_url(), "/replays/ask/"),
        *(replay.get_absolute_url(), "/history/", "/metrics", "/api/v1/audit-events/"),
        *("/api/v1/dead-letters/", f"/api/v1/dead-letters/{letter.pk}/"),
    ]
    browser = world.browser(user)
    return "".join(browser.get(url).text for url in urls)


@pytest.mark.parametrize(
    ("role", "sees"),
    [("viewer", True), ("on_call", True), ("admin", True), ("outsider", False), ("auditor", False)],
)
def test_payloads_stay_private_to_the_team_on_call_and_admins(world, role, sees):
    consumer, user = world.approved(), getattr(world, role)
    world.auditor.memberships.create(team=world.team, role="view")
    letter, other = (store(consumer, PAYLOAD, SECRET, SECRET.encode()) for _ in range(2))
    replay = ask(world, consumer, [other])

    assert (SECRET in everything_seen_by(world, user, letter, replay)) == sees
    content = world.api(user).get(f"/api/v1/dead-letters/{letter.pk}/").json()["content"]
    assert (content and b64decode(content["value"]).decode()) == (
        PAYLOAD.decode() if sees else None
    )
    assert len(found(user, SECRET)) == 2 * sees
    assert access.readable(user).exists() == sees


def test_the_team_that_triages_sees_payloads_too(world):
    letter = store(world.approved(errorHandling={"dltOwner": "search"}), PAYLOAD)
    assert SECRET in world.browser(world.outsider).get(letter.get_absolute_url()).text
    assert found(world.outsider, SECRET) == [letter]


def test_payloads_stay_private_at_rest(world):
    store(world.approved(), PAYLOAD, SECRET, SECRET.encode())
    with connection.cursor() as cursor:
        cursor.execute("select letter::text, sealed_record from dlq_deadletter letter")
        row, sealed = cursor.fetchone()
    assert SECRET not in row
    assert SECRET.encode().hex() not in row
    with pytest.raises(zlib.error):
        zlib.decompress(sealed[14:])


def grant(world, actor, consumer, user, days=1):
    expiry = timezone.now() + timedelta(days=days)
    asked = {"consumer": consumer.name, "user": user.username, "reason": "Incident"}
    return world.api(actor).post("/api/v1/grants/", {**asked, "expires_at": expiry}, format="json")


def test_a_grant_shows_one_consumer_until_it_is_revoked(world):
    letter, other = store(world.approved(), PAYLOAD), store(world.approved(), PAYLOAD)
    world.reviewer.memberships.update(role="administer")
    given = grant(world, world.reviewer, letter.consumer, world.outsider).json()
    assert found(world.outsider, SECRET) == [letter]
    browser = world.browser(world.outsider)
    assert [SECRET in browser.get(each.get_absolute_url()).text for each in (letter, other)] == [
        True,
        False,
    ]

    page = world.browser(world.reviewer).post(f"/grants/{given['id']}/revoke/", follow=True)
    assert "revoked" in page.text.lower()
    assert found(world.outsider, SECRET) == []
    events = AuditEvent.objects.filter(action__startswith="grant.").order_by("position")
    assert [event.action for event in events] == ["grant.given", "grant.revoked"]


def test_a_grant_is_given_on_its_page_and_ends_by_itself(world):
    letter = store(world.approved(), PAYLOAD)
    form = {"user": "outsider", "reason": "Incident", "expires_at": timezone.now() + timedelta(1)}
    world.browser(world.admin).post(f"/consumers/{letter.consumer}/privacy/", form)
    assert access.may_read(world.outsider, letter.consumer)
    Grant.objects.update(expires_at=timezone.now())
    assert not access.may_read(world.outsider, letter.consumer)


def test_only_the_teams_administrator_grants_and_never_to_an_auditor_or_for_ever(world):
    consumer = world.approved()
    for actor in (world.reviewer, world.outsider, world.on_call):
        assert grant(world, actor, consumer, world.outsider).status_code == 403
    assert "user" in errors(grant(world, world.admin, consumer, world.auditor))
    assert "expires_at" in errors(grant(world, world.admin, consumer, world.outsider, days=91))

    assert grant(world, world.admin, consumer, world.outsider).status_code == 201
    world.outsider.is_auditor = True
    assert not access.may_read(world.outsider, consumer)
