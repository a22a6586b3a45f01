"""Input that is merely wrong gets a refusal, never a server error."""

from base64 import b64encode

import pytest

from tests.controlplane.world import errors


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("teams/", "{"),
        ("teams/", "[]"),
        ("teams/", '{"name": "a\\u0000b"}'),
        ("teams/", '{"name": "payments"}'),
        ("teams/", '{"\\ud800": 1}'),
        ("teams/", "[" * 100_000),
        ("users/", '{"username": "OWNER", "password": "long enough to pass"}'),
        ("memberships/", '{"team": "a\\u0000b", "user": {}, "role": "view"}'),
        ("consumers/", '{"definition": {"name": "\\ud800", "topics": 1}}'),
        ("tokens/", '{"name": "ci", "days": 99999999999}'),
    ],
    ids=range(10),
)
def test_a_bad_body_is_refused(world, path, body):
    response = world.api(world.admin).post(f"/api/v1/{path}", body, content_type="application/json")
    assert response.status_code == 400
    assert errors(response)


def test_a_body_past_the_limit_is_refused_with_the_limit(world):
    response = world.api(world.admin).post("/api/v1/teams/", {"name": "x" * 3_000_000})
    assert "2,621,440 bytes" in errors(response)[None]


@pytest.mark.parametrize(
    "url",
    [
        f"/history/?cursor={b64encode(b'p=text').decode()}",
        f"/api/v1/teams/?cursor={b64encode(b'p=text').decode()}",
        "/api/v1/replays/text/",
        "/api/v1/audit-events/?consumer=%00",
        f"/api/v1/dead-letters/?ids={10**30},x",
        f"/dead-letters/{10**30}/",
        "/consumers/%00/",
    ],
)
def test_a_bad_address_is_refused(world, url):
    assert world.browser(world.admin).get(url).status_code in (400, 404)
