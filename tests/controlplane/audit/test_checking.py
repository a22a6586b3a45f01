import logging

import pytest
from django.core.management import CommandError, call_command

from controlplane.accounts import services
from controlplane.alerts.deliveries import Audience
from controlplane.alerts.models import Alert, Channel
from controlplane.audit import checking, publishing, tasks
from controlplane.audit.models import Check, Head
from tests.controlplane.audit.steps import last, recompute, unguarded
from tests.controlplane.world import errors, run_jobs
from towpath.audit import links


def change(events):
    events.filter(position=2).update(reason="forged")


def remove(events):
    events.filter(position=2).delete()


def cut_off(events):
    events.filter(position=3).delete()


@pytest.mark.parametrize(
    ("tamper", "finding"),
    [
        (change, "Event 2 was altered"),
        (remove, "Event 2 is missing"),
        (cut_off, "cut off after event 2 of 3"),
        (lambda events: events.delete(), "cut off after event 0 of 3"),
        (lambda events: Head.objects.all().delete(), "does not end at its head"),
    ],
)
def test_on_the_record_an_altered_history_shows(events, capsys, tamper, finding):
    call_command("verify_audit")
    assert "whole: 3 events" in capsys.readouterr().out
    with unguarded():
        tamper(events)
    with pytest.raises(CommandError, match=finding):
        call_command("verify_audit")


def test_on_the_record_every_column_is_hashed(events):
    assert {field.name for field in events.model._meta.fields} == {*links.FIELDS, "hash"}


@pytest.mark.parametrize(
    ("tamper", "later", "finding"),
    [
        (change, 0, "rewritten at or before event 3"),
        (remove, 0, "cut off after event 2"),
        (cut_off, 0, "cut off after event 2"),
        (remove, 2, "rewritten at or before event 3"),
        (cut_off, 2, "rewritten at or before event 3"),
    ],
)
def test_on_the_record_a_recomputed_history_shows_against_a_published_head(
    world, events, heads_file, tamper, later, finding
):
    publishing.publish_head()
    assert "vouches for events 1 to 3" in checking.verify().reach
    with unguarded():
        tamper(events)
    recompute()
    for number in range(later):
        services.create_team(actor=world.admin, name=f"later-{number}")
    publishing.publish_head()
    with pytest.raises(CommandError, match=finding):
        call_command("verify_audit")


def test_heads_in_the_log_count_only_when_they_are_handed_in(events, caplog, tmp_path, capsys):
    with caplog.at_level(logging.INFO):
        publishing.publish_head()
    (log := tmp_path / "worker.log").write_text(caplog.text)
    with unguarded():
        change(events)
    recompute()
    call_command("verify_audit")
    assert "compared with no published head" in capsys.readouterr().out
    with pytest.raises(CommandError, match="rewritten"):
        call_command("verify_audit", heads=[log])


def test_heads_that_cannot_be_read_are_no_pass(events, heads_file):
    publishing.publish_head()
    heads_file.unlink()
    with pytest.raises(CommandError, match="could not be read") as failure:
        call_command("verify_audit")
    assert failure.value.returncode == 2


def test_the_page_checks_as_a_job_and_names_the_break(world, events, monkeypatch):
    monkeypatch.setattr(checking, "STEP_EVENTS", 2)
    browser = world.browser(world.auditor)
    with unguarded():
        events.filter(position=3).update(actor="someone")
    browser.post("/history/integrity/")
    assert "A check is running" in browser.post("/history/integrity/").text
    run_jobs()
    assert "2 of 4 events are checked" in browser.get("/history/integrity/").text
    run_jobs()
    assert "Event 3 was altered." in browser.get("/history/integrity/").text
    assert last("audit.checked").details["result"] == "broken"


def test_the_api_checks_against_pasted_heads(world, events, heads_file, settings):
    publishing.publish_head()
    settings.TOWPATH_AUDIT_HEADS, api = [], world.api(world.auditor)
    assert "whole log lines" in errors(api.post("/api/v1/audit-checks/", {"heads": "x"}))["heads"]
    asked = api.post("/api/v1/audit-checks/", {"heads": heads_file.read_text()}).json()
    run_jobs()
    check = api.get(f"/api/v1/audit-checks/{asked['id']}/").json()
    assert (check["state"], check["vouched_to"]) == ("whole", 3)


def test_the_timer_checks_once_a_day(events):
    for _ in range(2):
        tasks.publish()
        run_jobs()
    assert Check.objects.get().state == "whole"


def firing():
    return [alert.summary for alert in Alert.objects.filter(kind="audit-log", resolved_at=None)]


def test_on_the_record_a_break_alerts_the_admins_alone(world, events, heads_file):
    world.approved()
    publishing.publish_head()
    with unguarded():
        change(events)
    recompute()
    tasks.publish()
    run_jobs()
    assert "rewritten" in firing()[0]
    Channel.objects.create(name="team", team=world.team)
    own = Channel.objects.create(name="own", person=world.admin)
    alert = Alert.objects.get()
    assert Audience().of(alert) == [own]
    for path in ("/alerts/", alert.get_absolute_url()):
        assert "Audit log in doubt" in world.browser(world.admin).get(path).text


def test_heads_that_cannot_be_sent_or_read_alert_until_that_is_mended(world, events, heads_file):
    heads_file.mkdir()
    tasks.publish()
    run_jobs()
    assert len(firing()) == 2
    heads_file.rmdir()
    tasks.publish()
    assert ["could not read" in summary for summary in firing()] == [True]
    checking.start(actor=world.admin)
    run_jobs()
    assert firing() == []
