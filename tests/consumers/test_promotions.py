import pytest

from consumers.models import Consumer
from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Cluster
from tests.controlplane.world import errors

TARGET = {"consumer": "billing", "cluster": "prod"}


@pytest.fixture
def source(world):
    Cluster.objects.create(name="prod", environment="production", bootstrap_servers="x.invalid:1")
    return world.approved(name="billing", mask=["card"])


def promote(world, user=None, path="", **body):
    return world.api(user or world.owner).post(f"/api/v1/promotions/{path}", TARGET | body)


def copy():
    return Consumer.objects.get(cluster__name="prod")


def test_the_approved_revision_is_previewed_and_then_proposed_there(world, source):
    world.revise(source, concurrency=9)
    preview = promote(world, path="preview/").json()
    assert {change["path"] for change in preview["changes"]} == {"name", "cluster"}
    assert promote(world, world.outsider).status_code == 403
    assert promote(world, digest="other").status_code == 409
    assert Consumer.objects.count() == 1

    assert promote(world, digest=preview["digest"]).json()["copy"] == "billing-prod"
    assert (copy().approved, copy().definition.concurrency) == (None, 1)
    assert AuditEvent.objects.get(action="revision.promoted").consumer == "billing-prod"


def test_a_later_promotion_keeps_what_the_copy_made_its_own(world, source):
    promote(world, name="live", settings={"topics": ["prod.orders"]})
    world.approve(world.revise(copy(), concurrency=8, mask=["card", "iban"]))
    world.approve(world.revise(source, concurrency=2, instances=3, maxPollRecords=7, mask=["pin"]))

    kept = promote(world, path="preview/").json()["kept"]
    assert {change["path"] for change in kept} == {"topics", "concurrency", "mask"}
    assert promote(world).json()["copy"] == "live"
    now = copy().latest.definition
    assert (now.topics, now.concurrency, now.mask) == (("prod.orders",), 8, ("pin", "iban"))
    assert (now.instances, now.max_poll_records) == (3, 7)
    assert "Nothing differs" in errors(promote(world))[None]


def test_what_cannot_be_promoted_says_why(world, source):
    draft = world.register()
    assert "approved" in errors(promote(world, consumer=draft.name))[None]
    assert list(errors(promote(world, cluster="main"))) == ["cluster"]
    assert list(errors(promote(world, name="billing"))) == ["name"]
    assert list(errors(promote(world, settings={"topics": {"a": 1}}))) == ["topics"]


def test_the_page_proposes_only_what_it_showed(world, source):
    browser, url = world.browser(world.owner), "/consumers/billing/promote/"
    form = {"cluster": "prod", "digest": browser.get(url).context["plan"].digest}
    assert "Look at them again" in browser.post(url, form | {"groupId": "other"}).text
    assert "Promoted from" in browser.post(url, form, follow=True).text
