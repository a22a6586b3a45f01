"""Channels, and how alerts reach them."""

import logging
from contextlib import closing, suppress
from datetime import timedelta
from threading import Event, Thread
from unittest.mock import patch

import pytest
from django.db import Error, connection, transaction
from django.utils import timezone

from controlplane import watcher
from controlplane.alerts import deliveries, firing, vigil
from controlplane.alerts.firing import Condition, reconcile
from controlplane.alerts.kinds import KINDS
from controlplane.alerts.models import Alert, Channel, Delivery, Pulse
from controlplane.audit.models import AuditEvent
from controlplane.clusters.models import Cluster
from tests.controlplane.alerts.receivers import SECRET
from tests.controlplane.world import errors, run_jobs

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def clock(monkeypatch):
    """Call it to let time pass."""
    now = [timezone.now()]
    monkeypatch.setattr(timezone, "now", lambda: now[0])
    return lambda **span: now.insert(0, now[0] + timedelta(**span))


def add(world, hook, user=None, **body):
    body = {"name": "pager", "team": "payments", "url": hook.url, "allow_private": True, **body}
    body = {key: value for key, value in body.items() if value is not None}
    return world.api(user or world.admin).post("/api/v1/channels/", body)


def hold(world, *kinds, **more):
    about = {"subject": world.cluster, "team": world.team, "summary": MARKUP, **more}
    reconcile(world.cluster, KINDS, [Condition(kind=kind, **about) for kind in kinds])
    deliveries.announce()
    return Alert.objects.order_by("pk").last()


def heard(hook):
    for _ in range(3):
        run_jobs()
    return [body["event"] for body in hook.got]


def answer(world, alert, verb, user=None, **body):
    return world.api(user or world.on_call).post(f"/api/v1/alerts/{alert.pk}/{verb}/", body)


def test_only_the_owning_team_hears_once_of_the_start_and_once_of_the_end(world, hook):
    add(world, hook)
    add(world, hook, team="search")
    for _ in range(2):
        alert = hold(world, "drift", next_step="Mend it.", runbook="https://wiki.test/book")
        assert heard(hook) == ["fired"]
    for part in (MARKUP, "Next step: Mend it.", "https://wiki.test/book", f"/alerts/{alert.pk}/"):
        assert part in hook.got[0]["message"]
    for _ in range(2):
        hold(world)
        assert heard(hook) == ["fired", "resolved"]
    assert hook.got[0]["incident"] == hook.got[1]["incident"]


def test_a_refused_notification_says_why_and_is_delivered_in_order_later(world, hook, caplog):
    caplog.set_level(logging.DEBUG)
    hook.status = 503
    add(world, hook)
    alert = hold(world, "drift")
    hold(world)
    assert heard(hook) == []
    listed = world.api(world.viewer).get("/api/v1/deliveries/").json()["results"]
    assert [delivery["state"] for delivery in listed] == ["waiting", "retrying"]
    for url in ("/alerts/channels/", alert.get_absolute_url()):
        assert "HTTP status 503" in world.browser(world.viewer).get(url).text
    hook.status = 200
    assert heard(hook) == ["fired", "resolved"]
    assert not Delivery.objects.filter(delivered_at=None)
    assert SECRET not in caplog.text


def test_a_worker_that_dies_while_sending_loses_nothing(world, hook):
    add(world, hook)
    hold(world, "drift")
    with patch.object(deliveries, "_send", side_effect=SystemExit), pytest.raises(SystemExit):
        run_jobs()
    assert heard(hook) == ["fired"]


def test_a_new_channel_hears_of_what_already_fires(world, hook):
    hold(world, "drift")
    assert "Nobody is told of 1 firing" in world.browser(world.viewer).get("/alerts/").text
    add(world, hook)
    hold(world, "drift")
    assert heard(hook) == ["fired"]


def test_a_persons_channel_hears_only_of_what_is_theirs(world, hook):
    add(world, hook, team=None)
    hold(world, "pause-ending", person=world.owner)
    assert heard(hook) == []
    hold(world, "pause-ending", person=world.admin)
    assert heard(hook) == ["fired"]


def test_an_address_is_never_shown_again(world, hook):
    created = add(world, hook, name=MARKUP)
    browser, body = world.browser(world.admin), {"team": "payments", "name": "", "url": hook.url}
    alert = hold(world, "drift")
    pages = ["/alerts/channels/", "/alerts/", alert.get_absolute_url(), "/history/"]
    pages = [browser.get(url).text for url in pages] + [browser.post(pages[0], body).text]
    lists = [browser.get(f"/api/v1/{name}/").text for name in ("channels", "audit-events")]
    assert not any(SECRET in text for text in (created.text, *pages, *lists))
    assert not any(MARKUP in page for page in pages)
    assert SECRET.encode() not in bytes(Channel.objects.get().sealed_url)


def test_only_an_admin_can_point_a_channel_at_a_private_address(world, hook):
    assert add(world, hook, world.owner).status_code == 403
    assert "only an admin" in errors(add(world, hook, world.owner, allow_private=False))["url"]


def test_a_host_that_has_become_private_is_refused_at_sending(world, hook, names):
    names["hook.test"] = ["1.2.3.4"]
    url = f"http://hook.test:{hook.port}/"
    assert add(world, hook, world.owner, url=url, allow_private=False).status_code == 201
    names["hook.test"] = ["127.0.0.1"]
    hold(world, "drift")
    assert heard(hook) == []
    assert "private address" in Delivery.objects.get().obstacle


def test_a_team_tests_and_removes_its_own_channels_on_the_record(world, hook):
    path = f"/api/v1/channels/{add(world, hook).json()['id']}/"
    assert "name" in errors(add(world, hook))
    for user in (world.viewer, world.outsider, world.on_call, world.auditor):
        assert add(world, hook, user, allow_private=False).status_code == 403
        assert world.api(user).post(f"{path}test/").status_code == 403
        assert world.api(user).delete(path).status_code == 403
    owner = world.api(world.owner)
    assert [owner.post(f"{path}test/").status_code for _ in range(2)] == [202, 409]
    assert heard(hook) == ["test"]
    owner.post(f"{path}test/")
    assert owner.delete(path).status_code == 204
    assert heard(hook) == ["test"]
    actions = AuditEvent.objects.filter(subject_kind="channel").values_list("action", flat=True)
    assert set(actions) == {"channel.added", "channel.tested", "channel.removed"}


def test_a_silence_outlives_its_alert_and_ends_on_time(world, hook, clock):
    add(world, hook)
    first = hold(world, "drift")
    assert answer(world, first, "silence", minutes=30, reason="Known").json()["silenced"]
    hold(world)
    assert hold(world, "drift") != first
    assert heard(hook) == ["fired", "resolved"]
    clock(minutes=31)
    hold(world, "drift")
    assert heard(hook) == ["fired", "resolved", "fired"]


def test_an_answer_needs_a_role_and_a_reason_and_is_on_the_record(world):
    alert = hold(world, "drift")
    for user in (world.viewer, world.outsider, world.auditor):
        assert answer(world, alert, "acknowledge", user, reason="Mine").status_code == 403
        assert answer(world, alert, "silence", user, reason="No", minutes=1).status_code == 403
    assert "reason" in errors(answer(world, alert, "acknowledge", reason=" "))
    assert "minutes" in errors(answer(world, alert, "silence", reason="Ever", minutes=10**20))
    browser, page = world.browser(world.owner), alert.get_absolute_url()
    browser.post(page, {"reason": MARKUP})
    assert MARKUP not in browser.post(page, {"reason": MARKUP, "minutes": 30}, follow=True).text
    assert answer(world, alert, "acknowledge", reason="Mine").status_code == 409
    assert answer(world, alert, "unsilence").json()["silenced"] is False
    events = AuditEvent.objects.filter(subject_kind="alert").order_by("position")
    assert [e.action for e in events] == [
        "alert.acknowledged",
        "alert.silenced",
        "alert.unsilenced",
    ]


@pytest.mark.parametrize("kind", ["pause-overdue", "retention-risk"])
def test_what_must_not_be_forgotten_cannot_be_silenced_and_pages_again(world, hook, clock, kind):
    def after(minutes):
        clock(minutes=minutes)
        hold(world, kind)
        return heard(hook).count("repeated")

    add(world, hook)
    assert [after(minutes) for minutes in (0, 1, 14, 1, 15)] == [
        0,
        0,
        kind == "pause-overdue",
        1,
        2,
    ]
    alert = Alert.objects.get()
    assert answer(world, alert, "silence", minutes=5, reason="Noisy").status_code == 409
    answer(world, alert, "acknowledge", reason="On it")
    assert [after(59), after(1)] == [2, 3]


def test_a_quiet_watcher_alerts_the_clusters_teams_and_stops_the_heartbeat(
    world, hook, clock, settings
):
    def beats_after(seconds):
        clock(seconds=seconds)
        before = hook.paths.count("/beat")
        vigil.send_heartbeat()
        return hook.paths.count("/beat") > before

    def told():
        run_jobs()
        return [(body["kind"], body["event"]) for body in hook.got if body]

    settings.TOWPATH_HEARTBEAT_URL = f"http://127.0.0.1:{hook.port}/beat"
    settings.TOWPATH_WATCHER_DUTIES = [f"{__name__}.Once"]
    world.register()
    add(world, hook)
    add(world, hook, team="search")
    assert [beats_after(0), beats_after(100), beats_after(40)] == [True, False, False]
    assert told() == [("watcher-quiet", "fired")]
    stopping = Event()
    stopping.set()
    watcher._attempt(Once, world.cluster, stopping)
    assert [beats_after(0), beats_after(60)] == [True, True]
    assert told()[1:] == [("watcher-quiet", "resolved")]


class Once(watcher.Duty):
    interval = 1

    def step(self):
        pass


def test_an_unreachable_cluster_is_not_blamed_on_the_watcher(world, clock):
    Cluster.objects.update(error="Timed out")
    for _ in range(2):
        assert vigil.judge()
        clock(minutes=3)
        Pulse.objects.update(due_at=timezone.now())
    assert Alert.objects.get().kind == "cluster-unreachable"


def test_a_watcher_that_freezes_during_its_turn_does_not_hold_alerts_up(world):
    frozen, thawed = Event(), Event()

    def freeze():
        with closing(connection), suppress(Error), transaction.atomic():
            with patch.object(firing, "LONGEST_IDLE_TURN", "100ms"):
                firing.take_turn()
            frozen.set()
            thawed.wait(20)

    (thread := Thread(target=freeze)).start()
    assert frozen.wait(20)
    assert hold(world, "drift").state == "firing"
    assert thread.is_alive()
    thawed.set()
    thread.join()
