import pytest

from consumers.models import Consumer
from tests.controlplane.world import errors

REGISTER = "/consumers/-/register/"


def register(world, user=None, **settings):
    body = {"definition": world.data(**settings)}
    return world.api(user or world.owner).post("/api/v1/consumers/", body)


def filled(page, **changes):
    """What a browser would send for the page's form."""
    values = {field.name: field.value() for field in page.context["form"]} | changes
    return {name: value for name, value in values.items() if value is not None}


def test_only_the_teams_operators_register(world):
    for user in (world.viewer, world.outsider, world.on_call, world.auditor):
        assert register(world, user).status_code == 403
    assert register(world).json()["status"]["state"] == "in-review"


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"errorHandling": {"maxAttempts": 0}}, "errorHandling.maxAttempts"),
        ({"errorHandling": {"dltOwner": "nobody"}}, "errorHandling.dltOwner"),
        ({"topics": ["no spaces"]}, "topics"),
        ({"grupId": "typo"}, "grupId"),
        ({"cluster": "unknown"}, "cluster"),
        ({"owner": {}}, "owner.team"),
        ({"name": "taken", "groupId": "new"}, "name"),
        ({"groupId": "taken"}, "groupId"),
        ({"errorHandling": {"dltTopic": "taken.dlt"}}, "errorHandling.dltTopic"),
        ({"topics": ["a"], "errorHandling": {"dltTopic": "orders"}}, "errorHandling.dltTopic"),
        ({"errorHandling": {"dltTopic": "orders"}}, "non_field_errors"),
    ],
)
def test_a_bad_definition_is_refused_at_its_path(world, settings, path):
    world.register(name="taken")
    assert list(errors(register(world, **settings))) == [path]
    assert Consumer.objects.count() == 1


def test_a_blocking_review_cannot_be_approved_until_it_is_fixed(world):
    consumer = world.register(autoCommit=True)
    approve = f"/api/v1/approvals/{consumer.latest.approval_id}/approve/"
    assert "1 blocking item" in errors(world.api(world.admin).post(approve))[None]
    world.approve(world.revise(consumer, autoCommit=False))
    assert Consumer.objects.get().approved.number == 2


def test_a_revision_changes_nothing_until_it_is_approved(world):
    consumer = world.approved(groupId="old")
    revision = world.revise(consumer, groupId="new", owner={"team": "search"})
    consumer = Consumer.objects.get()
    assert (consumer.group.name, consumer.team.name) == ("old", "payments")
    assert [register(world, groupId=name).status_code for name in ("old", "new")] == [400, 400]

    world.approve(revision)
    consumer = Consumer.objects.get()
    assert (consumer.group.name, consumer.team.name) == ("new", "search")
    assert register(world, groupId="old").status_code == 201


def test_of_two_people_editing_at_once_the_second_is_told(world):
    consumer = world.register()
    world.revise(consumer, concurrency=2)
    body = {"definition": {**consumer.definition.as_data(), "concurrency": 3}, "base": 1}
    response = world.api(world.owner).post(f"/api/v1/consumers/{consumer}/revisions/", body)
    assert "Revision 2 was proposed meanwhile" in errors(response)[None]


def test_the_form_and_the_api_give_the_same_definition(world):
    browser = world.browser(world.owner)
    typed = {"name": "typed", "topics": " orders,\nrefunds ", "groupId": "typed", "effect": "none"}
    form = filled(browser.get(REGISTER), cluster="main", **typed, **{"owner.team": "payments"})
    assert browser.post(REGISTER, form).url == "/consumers/typed/revisions/1/"
    body = {"definition": world.data(name="typed", topics=["orders", "refunds"])}
    response = world.api(world.owner).post("/api/v1/consumers/typed/revisions/", body)
    assert errors(response)[None] == "Nothing differs from revision 1."


def test_the_form_keeps_what_it_does_not_show_and_puts_errors_beside_their_fields(world):
    consumer = world.approved(fetchMinBytes=9000, errorHandling={"dltOwner": "search"})
    browser, url = world.browser(world.owner), f"/consumers/{consumer}/revise/"
    page = browser.get(url)
    refused = browser.post(url, filled(page, **{"owner.runbook": "wiki"}))
    assert "http://" in refused.context["form"].errors["owner.runbook"][0]
    assert "<details open>" in browser.post(url, filled(page, sessionTimeoutMs=0)).text

    shown = browser.post(url, filled(page, concurrency=4), follow=True)
    assert shown.context["changes"] == [("concurrency", 1, 4)]
