import json
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from click.testing import CliRunner

from controlplane.audit import chain, publishing
from controlplane.audit.models import AuditEvent, Head
from tests.controlplane.audit.steps import body, last, recompute, unguarded
from towpath.audit.links import link_of
from towpath.cli import main

FEBRUARY = "consumer=billing&since=2026-02-01T00:00&until=2026-03-01T00:00"


@pytest.fixture
def history(world, heads_file):
    """Two consumers, each with an event every ten days from 5 January to 16 March."""
    Head.objects.create(pk=1, at=(start := datetime(2026, 1, 5, tzinfo=UTC)))
    for day in range(0, 80, 10):
        with patch("django.utils.timezone.now", return_value=start + timedelta(day)):
            for name in ("billing", "search"):
                subject = chain.Subject("pause", "a pause")
                chain.append(world.owner, "pause.ended", subject, consumer=name, reason=f"{name} é")
            publishing.publish_head()


@pytest.fixture
def export(world, history):
    def download(query=FEBRUARY):
        return body(world.api(world.auditor).get(f"/api/v1/audit-events/evidence/?{query}"))

    return download


@pytest.fixture
def verify(tmp_path, heads_file):
    def run(content, heads=True):
        path = tmp_path / "evidence.jsonl"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = ["--heads", str(heads_file)] if heads else []
        result = CliRunner().invoke(main, ["verify-audit", str(path), *options])
        return result.exit_code, result.output

    return run


def test_a_month_of_one_consumer_is_proved_complete_and_shows_nothing_else(export, verify):
    code, said = verify(text := export())
    assert code == 0
    assert "whole: 3 events on billing" in said
    assert "none of its events was changed or left out" in said
    assert "search é" not in text
    assert last("audit.exported").details["filter"]["consumer"] == "billing"


@pytest.mark.parametrize("query", ["", "since=2026-01-01T00:00", "since=2099-01-01T00:00"])
def test_any_scope_verifies_and_says_where_the_proof_ends(export, verify, query):
    code, said = verify(text := export(query))
    assert code == 0
    assert "left out" not in said or "Of later events there is no proof" in said
    assert "No published head vouches" in verify(text, heads=False)[1]


def withhold(rows):
    rows[2] = {**link_of(rows[2])._asdict(), "hash": rows[2]["hash"]}


def start_late(rows):
    rows[0] |= {"after_position": rows[2]["position"], "after_hash": rows[2]["hash"]}
    del rows[1:3]


def disguise(rows):
    withhold(rows)
    rows[2]["consumer"] = "search"


@pytest.mark.parametrize(
    ("tamper", "finding"),
    [
        (lambda rows: rows[2].update(reason="forged"), "Event 7 was altered"),
        (lambda rows: rows[2].update(approved=True), "Line 3 was altered"),
        (lambda rows: rows[2].update(at="2026-02-04T00:00:00Z"), "respelled its time"),
        (lambda rows: rows.pop(2), "Event 7 is missing"),
        (lambda rows: rows.pop(), "cut off after event 14"),
        (lambda rows: rows.pop(-2), "cut off after event 13"),
        (lambda rows: rows.append(rows[2]), "added after the file's end"),
        (withhold, "Event 7 was left out"),
        (disguise, "Event 7 was altered"),
        (start_late, "Events before 8 are missing"),
    ],
)
def test_on_the_record_an_altered_export_shows(export, verify, tamper, finding):
    rows = [json.loads(line) for line in export().splitlines()]
    tamper(rows)
    code, said = verify("\n".join(map(json.dumps, rows)))
    assert (code, finding in said) == (1, True), said


def test_on_the_record_an_export_of_a_recomputed_history_shows(export, verify):
    with unguarded():
        AuditEvent.objects.filter(position=7).delete()
    recompute()
    assert verify(text := export(), heads=False)[0] == 0
    assert "rewritten at or before event 8" in verify(text)[1]


def test_on_the_record_an_export_of_a_cut_off_history_shows(export, verify, heads_file):
    heads_file.write_text(heads_file.read_text().splitlines()[-1])
    with unguarded():
        AuditEvent.objects.filter(position__gt=8).delete()
    recompute()
    assert "cut off after event 10" in verify(export(""))[1]


def test_a_file_as_people_save_it_gives_the_same_result_or_the_cause(world, export, verify):
    text = export()
    assert verify(f"\ufeff{text}\n".replace("\n", "\r\n")) == verify(text)
    plain = world.api(world.auditor).get("/api/v1/audit-events/export/")
    for content, cause in [
        (text.encode("utf-16"), "not UTF-8"),
        (text[:700], "is not a JSON object"),
        (body(plain), "download Evidence"),
        ("", "not evidence"),
        (text.replace('"version":1', '"version":2'), "Upgrade towpath"),
    ]:
        code, said = verify(content)
        assert (code, cause in said) == (2, True), said
