import zlib
from base64 import b64decode

import pytest
from django.db import connection

from dlq.display import show_payload
from tests.dlq.letters import ask, store

SECRET = "4111-1111"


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
    letter, other = (store(consumer, SECRET.encode(), SECRET, SECRET.encode()) for _ in range(2))
    replay = ask(world, consumer, [other])

    assert (SECRET in everything_seen_by(world, user, letter, replay)) == sees
    content = world.api(user).get(f"/api/v1/dead-letters/{letter.pk}/").json()["content"]
    assert (content and b64decode(content["value"]).decode()) == (SECRET if sees else None)


def test_the_team_that_triages_sees_payloads_too(world):
    letter = store(world.approved(errorHandling={"dltOwner": "search"}), SECRET.encode())
    assert SECRET in world.browser(world.outsider).get(letter.get_absolute_url()).text


def test_payloads_stay_private_at_rest(world):
    store(world.approved(), SECRET.encode(), SECRET, SECRET.encode())
    with connection.cursor() as cursor:
        cursor.execute("select letter::text, sealed_record from dlq_deadletter letter")
        row, sealed = cursor.fetchone()
    assert SECRET not in row
    assert SECRET.encode().hex() not in row
    with pytest.raises(zlib.error):
        zlib.decompress(sealed[12:])


@pytest.mark.parametrize(
    ("data", "kind", "text"),
    [
        (b'{"n":9007199254740993,"p":1.10}', "json", '{\n  "n": 9007199254740993,\n  "p": 1.10\n}'),
        (b'{"cut', "text", '{"cut'),
        (b"[" * 5000 + b"]" * 5000, "text", "[" * 5000 + "]" * 5000),
        (b"K\xf6ln\x00\\", "bytes", r"K\xf6ln\x00\\"),
        (b"", "empty", ""),
        (None, "null", ""),
    ],
    ids=["digits", "cut", "deep", "binary", "empty", "null"],
)
def test_a_payload_is_shown_as_it_is(data, kind, text):
    assert show_payload(data)[:2] == (kind, text)
