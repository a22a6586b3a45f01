"""One filter chooses dead letters for the page, the API and an action."""

from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError
from django.http import QueryDict

from dlq.filters import chosen
from dlq.models import FailureGroup
from tests.dlq.letters import stamp, store


@pytest.fixture
def pair(world):
    """Two dead letters that differ in every way that a filter can name."""
    world.other_team.memberships.create(user=world.owner, role="operate")
    world.other_team.memberships.create(user=world.reviewer, role="approve")
    world.owner, world.reviewer = (
        type(u).objects.get(pk=u.pk) for u in (world.owner, world.reviewer)
    )
    origin = {"origin_topic": "sales", "origin_partition": 3, "origin_offset": 0}
    failure = stamp(error_class="tax.NoRate", event_id="e-1", event_type="sold", **origin)
    one = store(
        world.approved(name="invoicer"),
        b'{"order": "ORD-1234"}',
        key=b"alpha",
        headers=[("tenant", b"acme"), *failure],
        failed_at=datetime(2026, 5, 1, tzinfo=UTC),
        assignee=world.on_call,
        format="connect",
    )
    other = store(world.approved(name="indexer", owner={"team": "search"}), state="discarded")
    return one, other


def test_each_filter_finds_the_same_in_page_api_and_action(world, pair):
    one, _ = pair
    browser, api = world.browser(world.on_call), world.api(world.on_call)
    for query in (
        *("consumer=invoicer", "team=payments", "state=open", "error_class=norate"),
        *("event_type=sold", "key=alpha", "event_id=e-1", "header=tenant%3Dacme", "header=tenant"),
        *("until=2026-06-01T00:00", "since=2026-04-01T00:00&until=2026-05-02T00:00"),
        *("origin_topic=sales", "origin_partition=3", "origin_offset=0", "format=connect"),
        *("assignee=on-call", "assignee=@me", "text=order+1234", f"group={one.group_id}"),
        *(f"same_key_as={one.pk}", f"ids={one.pk}"),
    ):
        page = browser.get(f"/dead-letters/?by=record&{query}", follow=True)
        assert [letter for letter, _ in page.context["rows"]] == [one], query
        assert list(chosen(world.on_call, QueryDict(query))) == [one], query
        for path, pk in (("dead-letters", one.pk), ("failure-groups", one.group_id)):
            found = api.get(f"/api/v1/{path}/?{query}").json()["results"]
            assert [row["id"] for row in found] == [pk], (path, query)
        counted = api.get(f"/api/v1/dead-letters/count/?{query}").json()
        assert counted == {"count": 1, "is_exact": True}, query


def test_a_dead_letter_with_no_assignee_has_its_groups(world, pair):
    one, other = pair

    def assigned(login):
        return list(chosen(world.on_call, QueryDict(f"assignee={login}")))

    assert assigned("@nobody") == [other]
    FailureGroup.objects.update(assignee=world.owner)
    assert (assigned("owner"), assigned("on-call"), assigned("@nobody")) == ([other], [one], [])


def test_ticks_narrow_the_choice_and_no_tick_chooses_nothing(world, pair):
    one, other = pair
    for query, expected in {
        f"by=record&cursor=x&ticked=1&pick={one.pk}": [one],
        f"pick={other.pk}": [other],
        f"state=open&ticked=1&pick={one.pk}&pick={other.pk}": [one],
        "ticked=1": [],
        "ticked=1&pick=": [],
    }.items():
        assert list(chosen(world.on_call, QueryDict(query))) == expected, query


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ("consumr=invoicer", "Unknown filter: consumr"),
        ("since=yesterday", "Enter a valid date"),
        ("state=open&state=resolved", "takes one value: state"),
        ("pick=x", "Enter a whole number"),
        (f"origin_offset={2**64}", "less than or equal"),
        ("text=" + "+".join(f"w{n}" for n in range(40)), "at most 32 words"),
    ],
)
def test_a_filter_that_cannot_be_read_is_refused_rather_than_ignored(world, query, complaint):
    with pytest.raises(ValidationError, match=complaint):
        chosen(world.on_call, QueryDict(query))


def test_page_and_api_name_a_filter_that_they_cannot_read(world, pair):
    long = "text=" + "+".join(f"w{n}" for n in range(40))
    for query, complaint in {long: "at most 32 words", "group=x": "whole number"}.items():
        for by in ("cause", "record", "key"):
            page = world.browser(world.owner).get(f"/dead-letters/?by={by}&{query}")
            assert complaint in page.text
            assert page.context["rows"] == []
        for path in ("dead-letters/", "dead-letters/count/", "failure-groups/"):
            response = world.api(world.owner).get(f"/api/v1/{path}?{query}")
            assert (response.status_code, complaint in response.text) == (400, True)
