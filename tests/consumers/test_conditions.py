"""Which histories raise which alerts, and which raise none."""

from datetime import timedelta

import pytest
from django.utils import timezone

from consumers.lag.progress import advance
from consumers.lag.readings import Reading
from consumers.models import Activity, Consumer, Pause
from consumers.monitor import Monitor
from controlplane.alerts.models import Alert
from tests.consumers.test_pauses import pause
from tests.controlplane.world import STARTED
from towpath.wire.report import Counter, Problem

RUNBOOK = "https://wiki.test/book"


def reading(waited=0, **more):
    lag = {"end": 9, "marks": ((0, 6), (waited, 9))} if waited else {"end": 5}
    basics = {"topic": "orders", "partition": 0, "owner": "one", "start": 0, "committed": 5}
    return Reading(**{**basics, **lag, **more})


def problem(kind, topic=None):
    return {"problems": [Problem(kind=kind, summary="Held up.", since=STARTED, topic=topic)]}


class History:
    """A consumer that the monitor looks at every half minute, on a clock of its own."""

    def __init__(self, world, monkeypatch):
        self.world, self.now, self.sequence = world, timezone.now(), 0
        monkeypatch.setattr(timezone, "now", lambda: self.now)
        self.consumer = world.approved(
            topics=["orders", "refunds"],
            owner={"team": "payments", "runbook": RUNBOOK},
            errorHandling={"dltOwner": "search"},
        )
        self.client, self.monitor = world.reporter(self.consumer), Monitor(world.cluster)

    def run(self, seconds, *readings, rebalances=0, age=0, is_heard=True, rising=(), **report):
        """Returns what fires at the end."""
        for _ in range(seconds // 30):
            self.now += timedelta(seconds=30)
            self.sequence += 6
            self.consumer.group.rebalances = rebalances
            self.world.observe(self.consumer, readings or [reading()], age)
            if is_heard:
                counters = [
                    Counter(name=name, labels=labels, value=10 * self.sequence)
                    for name, labels in rising
                ]
                sent = {"client": self.client, "counters": counters, **report}
                assert self.world.report(self.consumer, self.sequence, **sent).status_code < 300
            self.monitor.step()
        return {(a.kind, a.key) for a in Alert.objects.filter(resolved_at=None)}


@pytest.fixture
def history(world, monkeypatch):
    return History(world, monkeypatch)


@pytest.mark.parametrize(
    ("kind", "key", "seconds", "readings", "more"),
    [
        ("lag-age", "orders", 60, [reading(400), reading(topic="refunds")], {}),
        ("lag-age", "orders", 60, [reading(hidden=3, hidden_for=400)], {}),
        ("no-progress", "orders", 60, [reading(400, still_for=400)], {}),
        ("no-members", "", 150, [reading(owner=None)], {"is_heard": False}),
        ("rebalance-storm", "", 630, [], {"rebalances": 9}),
        ("commit-failures", "", 150, [], problem("commits")),
        ("commit-failures", "", 150, [], {"rising": [("commits", {"status": "failed"})]}),
        ("retry-storm", "", 150, [], {"rising": [("retries", {})]}),
        ("breaker-open", "", 90, [], problem("outage")),
        ("sequence-gap", "orders", 90, [], problem("gap", "orders")),
        ("partition-held", "orders", 60, [], problem("stopped", "orders")),
        ("partition-held", "", 60, [], problem("unwritable")),
        ("partition-held", "orders", 60, [], problem("out-of-range", "orders")),
        ("retention-risk", "orders", 60, [reading(200, retention_left=100)], {}),
        ("retention-risk", "orders", 60, [reading(1, start=7)], {}),
    ],
)
def test_trouble_that_lasts_fires_once_holds_while_unknown_and_resolves(
    history, kind, key, seconds, readings, more
):
    assert history.run(seconds - 30, *readings, **more) == set()
    assert history.run(30, *readings, **more) == {(kind, key)}
    Activity.objects.all().delete()
    assert history.run(330, age=60, is_heard=False) == {(kind, key)}
    assert history.run(330) == set()
    assert Alert.objects.get().runbook == RUNBOOK


def test_lag_that_wavers_about_its_limit_is_one_alert_with_its_diagnosis(history):
    for _ in range(3):
        history.run(60, reading(200))
        history.run(60, reading(400))
    alert = Alert.objects.get()
    assert alert.summary == "Partition 0 of orders is 6 min behind, and its limit is 5 min."
    assert alert.diagnosis
    assert alert.next_step
    assert history.consumer.timeline.filter(kind="fired").count() == 1


def test_a_healthy_bursty_consumer_raises_nothing(history):
    end, committed, last = 0, 0, None
    for step in range(40):
        end += 50_000 if step % 10 == 0 else 0
        committed = min(end, committed + 9_000)
        last = advance(last, reading(end=end, committed=committed), 30 * step - 30, 30 * step)
        history.run(30, last)
    assert not Alert.objects.exists()


def test_an_ordinary_deploy_raises_nothing(history):
    history.run(90, reading(90, owner=None, still_for=90), is_heard=False, rebalances=2)
    history.run(30, reading(120), rebalances=12, **problem("outage"))
    history.run(450, rebalances=12)
    history.run(60)
    assert not Alert.objects.exists()


def test_a_pause_and_its_catch_up_quiet_lag_but_not_retention_risk(world, history):
    paused = pause(world, history.consumer, minutes=55).json()
    assert history.run(90, reading(400, still_for=400)) == set()
    world.api(world.on_call).post(f"/api/v1/pauses/{paused['id']}/resume/")
    assert history.run(120, reading(400)) == set()
    risk = ("retention-risk", "orders")
    assert history.run(60, reading(400, retention_left=60)) == {risk}
    assert history.run(180, reading(400, retention_left=60)) == {risk, ("lag-age", "orders")}


def test_a_pause_of_one_topic_does_not_quiet_another(world, history):
    pause(world, history.consumer, minutes=55)
    Pause.objects.update(topic="orders")
    assert history.run(60, reading(400), reading(400, topic="refunds")) == {("lag-age", "refunds")}


def test_a_pauses_owner_is_reminded_and_then_paged_until_it_ends(world, history):
    key = str(pause(world, history.consumer, minutes=4).json()["id"])
    Pause.objects.update(asked_at=history.now)
    assert history.run(150) == set()
    assert history.run(60) == {("pause-ending", key)}
    assert ("pause-overdue", key) in history.run(60)
    assert {alert.person for alert in Alert.objects.all()} == {world.on_call}
    world.api(world.on_call).post(f"/api/v1/pauses/{key}/resume/")
    assert history.run(30) == set()


def test_new_dead_letters_go_to_the_team_that_owns_them(world, history):
    Consumer.objects.update(open_dead_letters=3, dead_lettered_at=history.now)
    assert history.run(30) == {("dead-letters", "")}
    assert Alert.objects.get().team == world.other_team
