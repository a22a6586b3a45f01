from datetime import timedelta

import pytest
from django.db import DatabaseError, transaction
from django.utils import timezone

from controlplane.accounts import tokens
from controlplane.accounts.models import Scope, Token
from controlplane.approvals.models import Approval
from controlplane.clusters.models import Cluster
from dlq.models import DeadLetter
from dlq.replay.repairs import services as repairs
from tests.controlplane.world import bearer, errors

TOKENS = "/api/v1/tokens/"


def holding(user, *scopes, **terms):
    return bearer(tokens.issue_personal(actor=user, name="test", scopes=scopes, **terms).secret)


def register(world, api, **settings):
    return api.post("/api/v1/consumers/", {"definition": world.data(**settings)})


def pause(world, api):
    terms = {"reason": "Database upgrade.", "resume_plan": "When it is back."}
    terms["deadline"] = timezone.now() + timedelta(minutes=5)
    return api.post("/api/v1/pauses/", {"consumer": world.approved().name, **terms})


def test_each_scope_allows_its_own_deeds_and_no_others(world):
    for scope in Scope.values:
        api, waiting = holding(world.admin, scope), world.register().latest.approval
        answers = {
            "metrics": api.get("/metrics"),
            "read": api.get("/api/v1/consumers/"),
            "operate": pause(world, api),
            "define": register(world, api),
            "approve": api.post(f"/api/v1/approvals/{waiting.pk}/approve/", {}),
            "administer": api.post("/api/v1/teams/", {"name": "new"}),
        }
        allowed = {deed for deed, answer in answers.items() if answer.status_code != 403}
        implied = {"metrics"} if scope == "metrics" else {"metrics", "read"}
        assert allowed == ({scope} | implied) & set(answers)
        assert all(answers[deed].status_code < 300 for deed in allowed)


def test_repairing_shows_no_payload_to_a_token_that_only_operates(world):
    letter, owner = DeadLetter(consumer=world.approved()), world.owner
    owner.token = tokens.issue_personal(actor=owner, name="test", scopes=["operate"]).token
    assert "payloads scope" in repairs.refusal(owner, letter)
    assert repairs.editable(owner, letter) is None


def test_a_scope_gives_nothing_that_its_owner_lacks(world):
    assert register(world, holding(world.viewer, "define")).status_code == 403


def test_a_token_only_reads_unless_it_is_asked_to_do_more(world):
    issued = world.api(world.owner).post(TOKENS, {"name": "plain"}).json()
    api = bearer(issued["token"])
    assert "define scope" in errors(register(world, api))[None]
    mine = world.register().latest.approval
    assert api.post(f"/api/v1/approvals/{mine.pk}/send-back/", {"comment": "x"}).status_code == 403
    assert api.delete(f"{TOKENS}{Token.objects.earliest('pk').pk}/").status_code == 403


def test_even_an_admins_token_keeps_to_its_team_and_environment(world):
    Cluster.objects.create(name="live", environment="production", bootstrap_servers="127.0.0.1:0")
    api = holding(world.admin, "define", "administer", team=world.team, environment="staging")
    assert register(world, api).status_code == 201
    assert "only for staging" in errors(register(world, api, cluster="live"))[None]
    assert "only for payments" in errors(register(world, api, owner={"team": "search"}))[None]
    assert api.patch("/api/v1/users/owner/", {"is_admin": True}).status_code == 403


def test_a_token_issues_none_that_is_wider_or_longer_or_outlives_it(world):
    api = holding(world.owner, "define", days=10, team=world.team)
    parent, consumer = Token.objects.get(), world.approved()
    assert api.post(TOKENS, {"name": "x", "scopes": ["operate"]}).status_code == 403
    assert api.post(TOKENS, {"name": "x", "team": "search"}).status_code == 403
    for path in (TOKENS, f"/api/v1/consumers/{consumer}/tokens/"):
        assert "outlast" in errors(api.post(path, {"name": "x", "days": 11}))["days"]
    child = bearer(api.post(TOKENS, {"name": "child"}).json()["token"])
    grandchild = bearer(child.post(TOKENS, {"name": "grandchild"}).json()["token"])
    last = Token.objects.get(name="grandchild")
    assert (last.expires_at, last.team) == (parent.expires_at, world.team)
    assert world.api(world.admin).delete(f"{TOKENS}{parent.pk}/").status_code == 204
    assert grandchild.get("/metrics").status_code == 401


@pytest.mark.parametrize("whose", ["admin", "owner"])
def test_a_token_changes_no_password(world, whose):
    change = {"password": "long enough to pass"}
    assert world.api(world.admin).patch(f"/api/v1/users/{whose}/", change).status_code == 403
    assert world.api(world.admin).post("/account/password/").url.startswith("/account/sign-in/")


def test_a_service_token_and_its_owner_are_one_person(world):
    service, owner = holding(world.reviewer, "define", is_service=True), world.api(world.reviewer)
    assert register(world, service).status_code == 201
    asked = Approval.objects.get()
    refused = owner.post(f"/api/v1/approvals/{asked.pk}/approve/", {})
    assert "second person" in errors(refused)[None]
    with pytest.raises(DatabaseError, match="second_person"), transaction.atomic():
        Approval.objects.update(state="approved", decided_by=Token.objects.earliest("pk").user)

    deciding = {"name": "x", "is_service": True, "scopes": ["approve"]}
    assert "cannot approve" in errors(owner.post(TOKENS, deciding))["scopes"]
    assert service.post(TOKENS, {"name": "x"}).status_code == 403


def test_the_database_keeps_a_tokens_owner_and_scopes(world):
    holding(world.reviewer, "define", is_service=True)
    for change in ({"user": world.admin}, {"scopes": ["operate"]}, {"is_service": False}):
        with pytest.raises(DatabaseError, match="Cannot update"), transaction.atomic():
            Token.objects.update(**change)


def test_last_use_is_written_once_in_a_while(world):
    api = holding(world.owner, "read")

    def after_use():
        api.get("/api/v1/teams/")
        return Token.objects.get().last_used_at

    first = after_use()
    assert first is not None
    assert after_use() == first
    Token.objects.update(last_used_at=timezone.now() - tokens.LAST_USE_PRECISION)
    assert after_use() > first


def test_the_page_shows_a_secret_once(world):
    browser, form = world.browser(world.owner), {"name": "ci", "days": 30, "scopes": ["define"]}
    page = browser.post("/account/tokens/", form | {"is_service": "on"})
    secret = page.context["issued"].secret
    assert secret in page.text
    assert secret not in browser.get("/account/tokens/").text
    assert register(world, bearer(secret)).status_code == 201
