from django.utils import timezone

from controlplane.accounts import mappings, services
from controlplane.accounts.models import AcrossTeams, Membership, Team, User
from controlplane.audit import roles
from tests.controlplane.audit.steps import last, lines

PASSWORD = "a long enough password"


def in_the_tables():
    within = Membership.objects.values_list("user__username", "team__name", "environment", "role")
    across = [
        (u.username, "", "", r)
        for u in User.objects.all()
        for r in AcrossTeams
        if getattr(u, r.flag)
    ]
    return sorted([*within, *across])


def test_the_history_gives_the_roles_that_the_tables_held_at_each_moment(db):
    admin = services.create_first_admin(username="admin", password=PASSWORD)
    team = Team.objects.create(name="payments")
    person = services.create_user(actor=admin, username="owner", password=PASSWORD, is_on_call=True)

    def grant(role, environment=""):
        services.grant_role(actor=admin, team=team, user=person, role=role, environment=environment)

    def sign_in(*groups):
        mappings.admit(identity="issuer subject", name="reviewer", groups=groups)

    moments = []
    for step in [
        lambda: grant("operate"),
        lambda: grant("view", "production"),
        lambda: grant("approve"),
        lambda: services.update_user(actor=admin, user=person, is_on_call=False, is_admin=True),
        lambda: services.remove_member(actor=admin, membership=person.memberships.get()),
        lambda: grant("view", "staging"),
        lambda: services.update_user(actor=admin, user=person, is_active=False),
        lambda: (mappings.add(actor=admin, group="a", role="approve", team=team), sign_in("a")),
        lambda: (mappings.add(actor=admin, group="b", role="on-call"), sign_in("b")),
    ]:
        step()
        moments.append((timezone.now(), in_the_tables()))
    assert len({str(held) for _, held in moments}) == len(moments)
    for at, expected in moments:
        told = roles.held(admin, at)
        assert [(r.person, r.team, r.environment, r.role) for r in told] == expected


def test_roles_have_a_page_an_api_and_an_export(world):
    services.grant_role(actor=world.admin, team=world.other_team, user=world.owner, role="view")
    assert last("role.changed").team == "search"
    api, browser = world.api(world.auditor), world.browser(world.auditor)
    [held] = api.get("/api/v1/held-roles/?team=search").json()
    assert (held["person"], held["role"], held["granted_by"]) == ("owner", "view", "admin")
    assert [row["person"] for row in lines(api.get("/api/v1/held-roles/export/"))] == ["owner"]
    assert last("audit.exported").subject == "the roles"
    assert "?person=owner" in browser.get("/history/roles/").text
    assert "Nothing matches" in browser.get("/history/roles/?at=2020-01-01T00:00").text
