from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from controlplane.accounts import mappings, services, tokens
from controlplane.accounts.checks import check_sign_in
from controlplane.accounts.models import GroupMapping, User
from controlplane.audit.models import AuditEvent
from controlplane.environment import BadSetting
from controlplane.errors import Conflict
from controlplane.stack.ports import free_port
from tests.controlplane.world import bearer, errors
from tests.support.identity import running_provider

START = "/account/sign-in/oidc/"


@pytest.fixture(scope="module")
def provider():
    with running_provider() as running:
        yield running


@pytest.fixture
def sign_in(world, provider, settings):
    for name, value in provider.settings.items():
        setattr(settings, name, value)
    mappings.add(actor=world.admin, group="staff", role="view", team=world.team)
    mappings.add(
        actor=world.admin,
        group="developers",
        role="approve",
        team=world.team,
        environment="staging",
    )
    mappings.add(actor=world.admin, group="pager", role="on-call")

    def sign_in(groups, name="developer", subject="s1", browser=None, then="/pauses/"):
        provider.knows(subject, preferred_username=name, email="admin", groups=groups)
        browser = browser or Client()
        back = provider.answer(browser.get(START, {"next": then}).url, sub=subject)
        return browser.get(back, follow=True)

    return sign_in


def developer():
    return User.objects.get(username="developer")


def is_in(page):
    return page.client.get("/pauses/").status_code == 200


def test_groups_give_roles_at_each_sign_in_and_take_them_away(sign_in):
    assert sign_in(["staff", "developers", "pager", "other"]).request["PATH_INFO"] == "/pauses/"
    roles = {"production": "view", "staging": "approve", "development": "view"}
    assert (developer().roles, developer().is_on_call) == ({"payments": roles}, True)

    sign_in("developers", name="renamed")

    assert developer().roles == {"payments": {"staging": "approve"}}
    assert not developer().is_on_call
    ended = AuditEvent.objects.filter(action="role.changed", details__role__after="")
    assert sorted(event.details["role"]["before"] for event in ended) == ["on-call", "view", "view"]


@pytest.mark.parametrize("groups", [["other"], [], None, {"staff": True}, ["STAFF"]])
def test_with_no_mapped_group_there_is_no_account(sign_in, groups):
    page = sign_in(groups)
    assert "None of your groups" in page.text
    assert not is_in(page)
    assert not User.objects.exclude(identity="").exists()
    assert AuditEvent.objects.latest("position").action == "user.sign-in-failed"


def test_losing_every_group_ends_roles_sessions_and_tokens(world, sign_in):
    earlier = sign_in(["staff"])
    api = world.api(developer())
    assert not is_in(sign_in([]))
    assert (developer().roles, is_in(earlier)) == ({}, False)
    assert is_in(sign_in(["staff"]))
    assert api.get("/metrics").status_code == 401


def test_someone_who_never_comes_back_lapses(sign_in):
    sign_in(["staff"])
    assert Session.objects.get().expire_date <= timezone.now() + timedelta(hours=12)
    reader, scraper = (
        bearer(tokens.issue_personal(actor=developer(), name=scope, scopes=[scope]).secret)
        for scope in ("read", "metrics")
    )
    User.objects.update(last_login=timezone.now() - timedelta(days=31))
    assert "suspended" in errors(reader.get("/api/v1/teams/"))[None]
    assert scraper.get("/metrics").status_code == 200
    sign_in(["staff"])
    assert reader.get("/api/v1/teams/").status_code == 200


def test_a_name_never_leads_to_another_account(world, sign_in):
    assert "A local account is called" in sign_in(["staff"], name="Admin").text
    assert sign_in(["staff"], browser=world.browser(world.admin)).context["user"] == developer()
    assert sign_in(["staff"], subject="s2").context["user"].username == "developer-2"
    services.update_user(actor=world.admin, user=world.owner, is_active=False)
    assert sign_in(["staff"], "owner", "s3").context["user"].username == "owner-2"
    assert sign_in(["staff"], "<b> é/", "s4").context["user"].username == "b"
    assert User.objects.get(is_admin=True).identity == ""


def test_a_deactivated_person_stays_out(world, sign_in):
    earlier = sign_in(["staff"])
    services.update_user(actor=world.admin, user=developer(), is_active=False)
    assert "deactivated" in sign_in(["staff", "pager"]).text
    assert (developer().roles, developer().is_on_call, is_in(earlier)) == ({}, False, False)


def test_their_roles_and_password_are_not_set_by_hand(world, sign_in):
    page, api = sign_in(["staff"]), world.api(world.admin)
    membership = {"team": "payments", "user": "developer", "role": "approve"}
    assert api.post("/api/v1/memberships/", membership).status_code == 409
    assert api.patch("/api/v1/users/developer/", {"is_admin": True}).status_code == 409
    change = {"password": "long enough to pass"}
    reset = world.browser(world.admin).patch("/api/v1/users/developer/", change, "application/json")
    assert "identity provider" in errors(reset)["password"]
    assert "no password here" in page.client.get("/account/password/", follow=True).text


def test_a_mapping_takes_effect_at_once_and_an_auditor_only_audits(world, sign_in):
    page, api, path = sign_in(["pager"]), world.api(world.admin), "/api/v1/group-mappings/"
    auditors = {"group": "pager", "role": "auditor"}
    assert world.api(world.outsider).post(path, auditors).status_code == 403
    assert "team" in errors(api.post(path, {"group": "pager", "role": "view"}))
    assert "role" in errors(api.post(path, auditors | {"team": "payments"}))
    assert [api.post(path, auditors).status_code for _ in range(2)] == [201, 409]
    assert (developer().is_auditor, developer().is_on_call) == (True, False)
    for mapping in GroupMapping.objects.filter(group="pager"):
        assert is_in(page)
        assert api.delete(f"{path}{mapping.pk}/").status_code == 204
    assert not is_in(page)


def test_the_last_admins_cannot_unmap_themselves(sign_in, settings):
    settings.TOWPATH_PASSWORD_SIGN_IN = False
    for _ in range(2):
        call_command("create_admin", "--group", "platform")
    assert is_in(sign_in(["platform"]))
    with pytest.raises(Conflict, match="no admin"):
        mappings.remove(actor=developer(), mapping=GroupMapping.objects.get(group="platform"))


def test_an_answer_works_only_in_the_browser_that_asked(sign_in, provider):
    provider.knows("s1", groups=["staff"])
    back = provider.answer(Client().get(START).url, sub="s1")
    page = Client().get(back, follow=True)
    assert ("did not finish" in page.text, is_in(page)) == (True, False)


def test_sign_in_leads_to_no_other_site(sign_in):
    assert sign_in(["staff"], then="//elsewhere.invalid/").redirect_chain == [("/", 302)]


def test_a_denial_and_a_silent_provider_are_explained(sign_in, provider, settings, client):
    back = provider.answer(client.get(START).url, action="deny")
    assert "did not finish" in client.get(back, follow=True).text
    settings.TOWPATH_OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    assert "does not answer" in client.get(START, follow=True).text


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("TOWPATH_PASSWORD_SIGN_IN", False, "set TOWPATH_OIDC_ISSUER"),
        ("TOWPATH_OIDC_ISSUER", "http://login.invalid", "https"),
        ("TOWPATH_OIDC_ISSUER", "https://login.invalid", "CLIENT_ID"),
    ],
)
def test_unsafe_or_useless_settings_are_refused(settings, name, value, complaint):
    setattr(settings, name, value)
    with pytest.raises(BadSetting, match=complaint):
        check_sign_in()
