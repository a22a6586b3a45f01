import random
from contextlib import suppress

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.test import Client

from controlplane.accounts import roles, services, tokens
from controlplane.accounts.models import ENVIRONMENTS, AcrossTeams, Membership, Role, Team, User
from controlplane.approvals import services as approvals
from controlplane.audit.models import AuditEvent
from controlplane.errors import Conflict
from tests.controlplane.world import bearer

PASSWORD = "long enough to pass"
SIGN_IN = "/account/sign-in/"


def last(action):
    return AuditEvent.objects.filter(action=action).latest("position")


def attempt(name, password="wrong", address="192.0.2.1"):
    return Client(REMOTE_ADDR=address).post(SIGN_IN, {"login": name, "password": password})


@pytest.fixture
def person(world):
    return services.create_user(actor=world.admin, username="assistant", password=PASSWORD)


def test_replaying_role_events_gives_the_roles_that_people_hold(world, person):
    dice, admin, held, position = random.Random(1), world.admin, set(), 0
    for _ in range(80):
        role, team = dice.choice(Role.values), dice.choice(Team.objects.all())
        environment, flag = dice.choice(["", *ENVIRONMENTS]), dice.choice(User.FLAGS[:2])
        with suppress(Conflict):
            if (throw := dice.random()) < 0.6:
                services.grant_role(
                    actor=admin, team=team, user=person, role=role, environment=environment
                )
            elif throw < 0.75 and (rows := list(person.memberships.all())):
                services.remove_member(actor=admin, membership=dice.choice(rows))
            else:
                services.update_user(actor=admin, user=person, **{flag: dice.random() < 0.6})
        events = AuditEvent.objects.filter(action=roles.CHANGED, position__gt=position)
        for event in events.order_by("position"):
            position, change = event.position, event.details["role"]
            place = (event.details["team"], event.details["environment"])
            if change["before"]:
                held.remove((*place, change["before"]))
            if change["after"]:
                held.add((*place, change["after"]))
        person.refresh_from_db()
        rows = Membership.objects.filter(user=person)
        across = {("", "", each) for each in AcrossTeams if getattr(person, each.flag)}
        assert held == {*rows.values_list("team__name", "environment", "role"), *across}
    assert position > 50


def test_reactivating_gives_back_no_role_and_no_token(world):
    api = world.api(world.owner)
    for is_active in (False, True):
        services.update_user(actor=world.admin, user=world.owner, is_active=is_active)
    assert not world.owner.memberships.exists()
    assert api.get("/api/v1/teams/").status_code == 401


def test_an_admin_who_approves_through_an_account_of_their_making_is_shown(world, person):
    services.update_user(actor=world.admin, user=person, is_admin=True)
    person.refresh_from_db()
    second = services.create_user(actor=person, username="other", password=PASSWORD, is_admin=True)
    approvals.approve(actor=second, approval=world.register(actor=world.admin).latest.approval)
    assert last("revision.approved").exception == "shared-password"
    world.approve(world.register(actor=world.admin).latest)
    assert last("revision.approved").exception == ""


def test_a_reset_ends_sessions_and_tokens_and_a_change_does_not_hide_it(world):
    browser, token = world.browser(world.reviewer), world.api(world.reviewer)
    form = {"is_active": "on", "password": PASSWORD}
    world.browser(world.admin).post(f"/people/{world.reviewer.pk}/", form)
    assert last("user.password-reset").exception == "password-reset"
    assert (browser.get("/").status_code, token.get("/metrics").status_code) == (302, 401)

    browser.post(SIGN_IN, {"login": "reviewer", "password": PASSWORD})
    form = {"oldpassword": PASSWORD, "password1": PASSWORD * 2, "password2": PASSWORD * 2}
    browser.post("/account/password/", form)
    assert attempt("reviewer", PASSWORD * 2).status_code == 302
    assert last("user.signed-in").details["password_chosen_by"] == ["admin"]


def test_an_account_is_limited_from_every_address_and_in_every_spelling(person):
    spellings = ["assistant", "ASSISTANT", "a\N{LATIN SMALL LETTER LONG S}sistant", "Assistant"]
    for number, name in enumerate([*spellings, "ass\N{LATIN SMALL LETTER DOTLESS I}stant"]):
        assert attempt(name, address=f"192.0.2.{number}").status_code == 200
    refused = attempt("assistant", PASSWORD, "192.0.2.99")
    assert (refused.status_code, "Wait five minutes" in refused.text) == (429, True)


def test_an_address_is_limited_across_accounts(person):
    assert {attempt(f"guess-{number}").status_code for number in range(20)} == {200}
    assert attempt("assistant", PASSWORD).status_code == 429
    assert attempt("assistant", PASSWORD, "192.0.2.2").status_code == 302


def test_with_passwords_off_none_is_taken_and_local_sessions_end(world, person, settings):
    browser, api = world.browser(person), world.api(world.admin)
    settings.TOWPATH_PASSWORD_SIGN_IN = False
    assert browser.get("/").url.startswith(SIGN_IN)
    page = browser.post(SIGN_IN, {"login": "assistant", "password": PASSWORD}, follow=True).text
    assert ("switched off" in page, 'type="password"' in page) == (True, False)
    assert api.post("/api/v1/users/", {"username": "new", "password": PASSWORD}).status_code == 409


@pytest.mark.parametrize("change", [{"is_admin": False}, {"is_active": False}])
def test_the_last_admin_stays_until_there_is_another(world, change):
    with pytest.raises(Conflict, match="last admin"):
        services.update_user(actor=world.admin, user=world.admin, **change)
    services.update_user(actor=world.admin, user=world.owner, is_admin=True)
    assert not services.update_user(actor=world.admin, user=world.admin, **change).is_admin


def test_a_command_makes_the_first_admin_once(db, tmp_path):
    file = tmp_path / "password"
    with pytest.raises(CommandError, match="cannot be read"):
        call_command("create_admin", "--password-file", file)
    file.write_text("short\n")
    with pytest.raises(CommandError, match="too short"):
        call_command("create_admin", "--password-file", file)
    for password in (PASSWORD, PASSWORD * 2):
        file.write_text(f"{password}\r\n", "utf-8-sig")
        call_command("create_admin", "--password-file", file)
    admin = User.objects.get(is_admin=True)
    assert admin.check_password(PASSWORD)
    assert last(roles.CHANGED).details["role"] == {"before": "", "after": "admin"}

    token = bearer(tokens.issue_personal(actor=admin, name="test").secret)
    call_command("changepassword", "admin", "--password-file", file)
    assert attempt("admin", PASSWORD * 2).status_code == 302
    assert token.get("/metrics").status_code == 401
    assert last("user.password-reset").subject == "admin"


def test_djangos_admin_is_not_installed(world):
    assert not apps.is_installed("django.contrib.admin")
    assert world.browser(world.admin).get("/admin/").status_code == 404
