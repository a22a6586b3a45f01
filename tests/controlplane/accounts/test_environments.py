import itertools

import pytest
from django.core.exceptions import PermissionDenied

from consumers.lifecycle.services import hand_over
from consumers.promotions.services import promote
from consumers.registry.models import Consumer
from controlplane.accounts import services, tokens
from controlplane.accounts.models import ENVIRONMENTS, Role, User
from controlplane.accounts.policy import Permission, refusal, within
from controlplane.approvals import services as approvals
from controlplane.approvals.inbox import waiting_for
from controlplane.clusters.models import Cluster
from dlq import access
from tests.controlplane.world import errors


@pytest.fixture
def live(world):
    return Cluster.objects.create(
        name="live", environment="production", bootstrap_servers="127.0.0.1:0"
    )


def grant(world, user, role, environment="", team=None):
    team = team or world.team
    services.grant_role(actor=world.admin, team=team, user=user, role=role, environment=environment)
    return User.objects.get(pk=user.pk)


def test_a_role_in_one_environment_leaves_the_others(world):
    owner = grant(world, world.owner, "view", "production")
    assert owner.roles["payments"] == dict.fromkeys(ENVIRONMENTS, "operate") | {
        "production": "view"
    }
    owner = grant(world, owner, "operate", "production")
    assert list(owner.memberships.values_list("environment", "role")) == [("", "operate")]


def test_a_staging_operator_reaches_production_by_no_way(world, live):
    staged, running = world.approved(), world.approved(cluster="live")
    owner = grant(world, world.owner, "view", "production")
    refused = world.api(owner).post(f"/api/v1/consumers/{running}/tokens/", {})
    assert "operate role in payments for production" in errors(refused)[None]
    with pytest.raises(PermissionDenied, match="for production"):
        world.register(actor=owner, cluster="live")
    for name in ("", running.name):
        with pytest.raises(PermissionDenied, match="for production"):
            promote(actor=owner, consumer=staged, cluster=live, name=name)
    assert world.register(actor=owner).cluster == world.cluster


def test_a_staging_approver_is_neither_asked_nor_allowed_in_production(world, live):
    staged, running = (world.register(cluster=c).latest.approval for c in ("main", "live"))
    reviewer = grant(world, world.reviewer, "operate", "production")
    assert list(waiting_for(reviewer)) == [staged]
    with pytest.raises(PermissionDenied, match="for production"):
        approvals.approve(actor=reviewer, approval=running)


def test_a_handover_needs_both_teams_in_the_consumers_environment(world, live):
    consumer = world.approved(cluster="live")
    handover = {"consumer": consumer, "team": world.other_team, "reason": "Moved."}
    giver = grant(world, world.owner, "approve", "staging")
    with pytest.raises(PermissionDenied, match="for production"):
        hand_over(actor=giver, **handover)
    approval = hand_over(actor=world.reviewer, **handover).approval
    taker = grant(world, world.outsider, "view", "production", world.other_team)
    with pytest.raises(PermissionDenied, match="for production"):
        approvals.approve(actor=taker, approval=approval)


def test_a_staging_administrator_gives_roles_only_there(world):
    api = world.api(grant(world, world.viewer, "administer", "staging"))

    def give(**where):
        membership = {"team": "payments", "user": "viewer", "role": "administer", **where}
        return api.post("/api/v1/memberships/", membership).status_code

    assert (give(), give(environment="production"), give(environment="staging")) == (403, 403, 201)
    everywhere = world.reviewer.memberships.get()
    assert api.delete(f"/api/v1/memberships/{everywhere.pk}/").status_code == 403
    assert api.patch("/api/v1/teams/payments/", {"allow_break_glass": True}).status_code == 403


def test_the_filters_agree_with_the_policy(world, live):
    for cluster in ("main", "live"):
        world.approved(cluster=cluster)
        world.approved(cluster=cluster, errorHandling={"dltOwner": "search"})
    consumers = list(Consumer.objects.all())
    world.outsider.memberships.update(environment="staging")
    grant(world, world.reviewer, Role.VIEW, "production")
    limits = [{}, {"team": world.other_team}, {"environment": "production"}, {"scopes": ["read"]}]
    seen = set()
    for actor, limit in itertools.product(User.objects.all(), limits):
        actor.token = None
        actor.token = tokens.issue_personal(actor=actor, name="test", **limit).token
        for permission in Permission:
            allowed = {each for each in consumers if not refusal(actor, permission, each)}
            assert set(Consumer.objects.filter(within(actor, permission))) == allowed
        readable = {each for each in consumers if access.may_read(actor, each)}
        assert set(access.readable(actor)) == readable
        seen.add(len(readable))
    assert seen == {0, 1, 2, 4}


def test_the_policy_does_not_answer_without_a_place(world):
    with pytest.raises(TypeError, match="environment"):
        refusal(world.admin, Permission.OPERATE)
    with pytest.raises(AttributeError):
        refusal(world.admin, Permission.OPERATE, world.team)
