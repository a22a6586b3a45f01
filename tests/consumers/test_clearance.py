import pytest
from django.core.exceptions import ValidationError

from consumers.clearance import dead_letter_readers
from consumers.registry import services as registry
from controlplane.approvals.services import send_back
from dlq.access import may_read
from towpath.definition import Definition


def observed(topic, **failures):
    return {"mode": "observed", "errorHandling": {"dltTopic": topic, **failures}}


def read(world):
    readers = dead_letter_readers(world.cluster)
    return {topic: " ".join(c.name for c in consumers) for topic, consumers in readers.items()}


def test_naming_a_topic_does_not_read_it_until_that_is_approved(world):
    consumer = world.register(name="a", **observed("salaries"))
    assert read(world) == {}
    world.approve(consumer.latest)
    world.revise(consumer, **observed("passwords"))
    assert read(world) == {"salaries": "a"}


def test_an_admin_clears_only_the_topics_that_they_name_and_only_while_that_stands(world):
    consumer = world.register(actor=world.admin, name="a", **observed("failures"))
    world.revise(consumer, description="Still the same topic")
    assert read(world) == {"failures": "a"}

    consumer.refresh_from_db()
    named = world.revise(consumer, **observed("salaries")).definition
    tidied = Definition.model_validate({**named.as_data(), "concurrency": 2})
    registry.revise(actor=world.admin, consumer=consumer, definition=tidied)
    assert read(world) == {}

    other = world.register(actor=world.admin, **observed("refused"))
    send_back(actor=world.reviewer, approval=other.latest.approval, comment="Not ours")
    assert read(world) == {}


def test_a_proposal_gives_no_other_team_the_payloads(world):
    consumer = world.register(actor=world.admin, **observed("failures", dltOwner="search"))
    assert not may_read(world.outsider, consumer)


def test_only_observed_consumers_share_a_topic(world):
    for name in ("first", "second"):
        world.approved(name=name, **observed("orders-dlt"))
    assert read(world) == {"orders-dlt": "first second"}
    with pytest.raises(ValidationError, match="already uses"):
        world.register(errorHandling={"dltTopic": "orders-dlt"})
    world.register(name="managed")
    with pytest.raises(ValidationError, match="already uses"):
        world.register(**observed("managed.dlt"))


def test_a_source_that_an_admin_named_cannot_be_turned_into_the_dead_letter_topic(world):
    consumer = world.register(actor=world.admin, topics=["salaries"], **observed("failures"))
    world.revise(consumer, topics=["orders"], **observed("salaries"))
    assert read(world) == {}


def test_an_unapproved_first_claimant_does_not_block_a_topic(world):
    world.register(name="waiting", **observed("orders-dlt"))
    world.approved(name="approved", **observed("orders-dlt"))
    assert read(world) == {"orders-dlt": "approved"}
