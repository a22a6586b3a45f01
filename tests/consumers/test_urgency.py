from datetime import timedelta

import pytest
from django.utils import timezone

from consumers import views
from consumers.diagnosis.learning import Learner
from consumers.lag.readings import Reading
from consumers.models import Baseline, Consumer

_KEEPING_UP = [Reading(topic="orders", partition=0, owner="one", committed=5, start=0, end=5)]


@pytest.fixture
def home(world, monkeypatch):
    """It has room for two of four consumers. The watcher has seen that the last one fails."""
    monkeypatch.setattr(views, "_ROWS", 2)
    for name in "abcd":
        world.observe(world.approved(name=name), _KEEPING_UP)
    Consumer.objects.filter(name="d").update(open_dead_letters=1)
    Learner(world.cluster).step()
    return lambda query="": world.browser(world.viewer).get(f"/{query}").context


def shown(page):
    return [(consumer.name, status.state) for status, consumer in page["rows"]]


def test_the_home_page_shows_the_most_urgent_and_counts_them_all(home):
    page = home()
    assert shown(page) == [("d", "failing"), ("a", "healthy")]
    assert (list(page["states"]), page["left_out"]) == ([("failing", 1), ("healthy", 3)], 2)
    assert [name for name, _ in shown(home("?every=1"))] == list("dabc")


def test_what_is_shown_is_judged_now(home):
    Consumer.objects.update(open_dead_letters=0)
    assert shown(home()) == [("a", "healthy"), ("d", "healthy")]


def test_with_the_watcher_gone_no_trouble_is_left_out(home):
    Consumer.objects.filter(name="c").update(open_dead_letters=1)
    Baseline.objects.update(at=timezone.now() - timedelta(minutes=1))
    assert shown(home()) == [("c", "failing"), ("d", "failing")]
