"""Every page, for every role, with and without data."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.consumers.test_pauses import pause
from tests.controlplane.api.walking import every_route
from tests.dlq.letters import ask, store

MARKUP = "<script>alert(1)</script>"
LISTS = ["/", "/dead-letters/", "/replays/", "/pauses/", "/approvals/", "/history/", "/people/"]
LISTS += ["/alerts/", "/groups/", "/resets/", "/backfills/"]


def populate(world):
    consumer = world.approved(description=MARKUP)
    world.report(consumer, app_version=MARKUP)
    letters = [store(consumer, MARKUP.encode(), MARKUP) for _ in range(2)]
    pause(world, consumer, reason=MARKUP)
    return consumer, letters[0], ask(world, consumer, letters[1:], reason=MARKUP)


def test_every_page_opens_when_there_is_nothing_to_show(world):
    browser = world.browser(world.admin)
    urls = {f"/{route.strip('^$')}" for route, _ in every_route() if "<" not in route}
    assert {url for url in urls if browser.get(url).status_code not in (200, 302, 405)} == {
        "/api/",
        "/api/v1/dead-letter-actions/history/",
        "/api/v1/reports/",
    }


@pytest.mark.parametrize("role", ["owner", "reviewer", "on_call", "auditor", "outsider"])
def test_every_page_opens_for_every_role_and_keeps_text_as_text(world, role):
    consumer, letter, replay = populate(world)
    pages = ("", "revise/", "run/", "pause/", "ownership/", "skip/orders/0/5/")
    own = [f"/consumers/{consumer}/{page}" for page in pages]
    details = (letter, replay, consumer.latest, world.team, world.cluster)
    browser = world.browser(getattr(world, role))
    for url in (*LISTS, *own, *(row.get_absolute_url() for row in details), "/replays/ask/"):
        response = browser.get(url)
        assert response.status_code == 200, url
        assert MARKUP not in response.text, url
        assert "no-store" in response["Cache-Control"]


def test_lists_take_no_more_queries_for_more_rows(world):
    browser = world.browser(world.owner)

    def queries():
        counts = {}
        for url in set(LISTS) - {"/", "/pauses/"} | {"/api/v1/dead-letters/", "/metrics"}:
            with CaptureQueriesContext(connection) as captured:
                browser.get(url)
            counts[url] = len(captured)
        return counts

    populate(world)
    few = queries()
    for _ in range(3):
        populate(world)
    assert queries() == few


def test_a_filter_that_cannot_be_read_matches_nothing(world):
    populate(world)
    response = world.browser(world.owner).get("/dead-letters/?since=yesterday")
    assert "Enter a valid date" in response.text
    assert response.context["rows"] == []


def test_a_live_page_reloads_when_its_session_has_ended(db, client):
    assert client.get("/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"
