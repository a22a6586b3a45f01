from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from controlplane.accounts import tokens
from controlplane.accounts.models import Token, User
from controlplane.accounts.policy import Permission, Place, refusal
from tests.controlplane.world import bearer, errors

SIGN_IN = "/account/sign-in/"
PASSWORD = "long enough to pass"


@pytest.mark.parametrize("probe", ["/healthz", "/readyz"])
def test_probes_answer_anyone_under_any_host_name(db, client, probe):
    assert client.get(probe, headers={"Host": "pod-7"}).status_code == 200


def test_the_role_switch_is_not_routed_outside_the_demo(world):
    response = world.browser(world.owner).post("/account/switch/", {"username": "admin"})
    assert response.status_code == 404


@pytest.mark.parametrize(
    ("permission", "allowed"),
    [
        (Permission.READ_PAYLOADS, {"viewer", "owner", "reviewer", "on-call", "admin"}),
        (Permission.OPERATE, {"owner", "reviewer", "on-call", "admin"}),
        (Permission.DEFINE, {"owner", "reviewer", "admin"}),
        (Permission.APPROVE, {"reviewer", "admin"}),
        (Permission.MANAGE_TEAM, {"admin"}),
        (Permission.ADMINISTER, {"admin"}),
    ],
)
def test_each_permission_belongs_to_its_roles(world, permission, allowed):
    world.auditor.memberships.create(team=world.team, role="administer")
    people, place = User.objects.all(), Place(world.team, "staging")
    assert {p.username for p in people if not refusal(p, permission, place)} == allowed


def test_only_an_admin_manages_people_teams_and_clusters(world):
    api = world.api(world.outsider)
    attempts = [
        api.post("/api/v1/users/", {"username": "new", "password": PASSWORD}),
        api.patch("/api/v1/users/outsider/", {"is_admin": True}),
        api.post("/api/v1/teams/", {"name": "new"}),
        api.post("/api/v1/memberships/", {"team": "payments", "user": "outsider", "role": "view"}),
        api.patch("/api/v1/clusters/main/", {"allow_self_approval": True}),
    ]
    assert [response.status_code for response in attempts] == [403] * 5


def test_a_new_person_signs_in_until_they_are_deactivated(world):
    admin, credentials = world.api(world.admin), {"login": "new", "password": PASSWORD}
    assert "password" in errors(admin.post("/api/v1/users/", {"username": "new", "password": "x"}))
    admin.post("/api/v1/users/", {"username": "new", "password": PASSWORD})
    browser = Client()
    assert browser.post(SIGN_IN, credentials).url == "/"
    api = bearer(
        browser.post("/api/v1/tokens/", {"name": "ci"}, "application/json").json()["token"]
    )
    assert api.get("/api/v1/teams/").status_code == 200

    admin.patch("/api/v1/users/new/", {"is_active": False})

    assert browser.get("/").url.startswith(SIGN_IN)
    assert api.get("/api/v1/teams/").status_code == 401
    assert "deactivated" in Client().post(SIGN_IN, credentials, follow=True).text


def test_a_person_changes_their_own_password(world):
    world.owner.set_password(PASSWORD)
    world.owner.save()
    form = {"oldpassword": PASSWORD, "password1": PASSWORD * 2, "password2": PASSWORD * 2}
    assert world.browser(world.owner).post("/account/password/", form).url == "/"
    assert User.objects.get(username="owner").check_password(PASSWORD * 2)


def test_the_last_admin_stays(world):
    response = world.api(world.admin).patch("/api/v1/users/admin/", {"is_admin": False})
    assert response.status_code == 409


def test_a_token_is_stored_hashed_and_ends_when_revoked_or_expired(world):
    revoked, expired = (tokens.issue_personal(actor=world.owner, name="ci") for _ in range(2))
    assert revoked.secret not in str(list(Token.objects.values()))
    address = f"/api/v1/tokens/{revoked.token.pk}/"
    assert world.api(world.outsider).delete(address).status_code == 404
    assert bearer(revoked.secret).delete(address).status_code == 204
    Token.objects.filter(pk=expired.token.pk).update(expires_at=timezone.now() - timedelta(1))
    for issued in (revoked, expired):
        assert bearer(issued.secret).get("/metrics").status_code == 401


def test_a_consumers_token_can_do_nothing_but_report(world):
    reporter = world.reporter(world.approved())
    for url in ("/api/v1/consumers/", "/api/v1/dead-letters/", "/metrics"):
        assert reporter.get(url).status_code == 403


def test_a_misspelt_field_is_refused(world):
    response = world.api(world.admin).patch("/api/v1/clusters/main/", {"allow_write": False})
    assert "Unknown field" in errors(response)["allow_write"]
