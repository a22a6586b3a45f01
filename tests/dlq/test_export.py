import csv
import io
import json
import tracemalloc

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dlq.actions import export
from tests.dlq.letters import store
from tests.dlq.test_actions import ACTIONS, act, confirm, consumer, events
from tests.dlq.test_purging import pass_days

__all__ = ["consumer"]

CARD = "4111111111111111"


def start(world, person, **asked):
    return world.api(person).post(f"{ACTIONS}export/", {"filter": {}, "reason": "Audit", **asked})


def rows_of(response):
    return [json.loads(line) for line in b"".join(response).splitlines()]


def test_an_export_is_masked_keeps_every_digit_and_is_audited(world):
    consumer = world.approved(mask=["email"])
    payload = f'{{"card": "{CARD}", "email": "a@b.example", "sum": 0.10000000000000000001}}'
    store(consumer, payload.encode(), f"Refused {CARD} of a@b.example", key=b"\xff\x00")

    response = start(world, world.viewer)
    [event] = events("dead-letters.exported")
    [row] = rows_of(response)

    assert CARD not in str(row)
    assert "a@b.example" not in str(row)
    assert "0.10000000000000000001" in row["payload"]
    assert (row["content"], row["key"], row["key_encoding"]) == ("masked", "/wA=", "base64")
    assert row["error_message"].startswith("Refused ")
    assert (event.actor, event.reason, event.details["records"]) == ("viewer", "Audit", 1)


@pytest.mark.parametrize("role", ["auditor", "outsider"])
def test_those_who_may_not_see_payloads_get_rows_without_them(world, consumer, role):
    letter = store(consumer, b'"zanzibar"', "zanzibar", key=b"zanzibar")
    [row] = rows_of(start(world, getattr(world, role)))
    assert (row["id"], row["state"], row["content"]) == (letter.pk, "open", "hidden")
    assert "zanzibar" not in str(row)
    assert events("dead-letters.exported")[0].details["with_payloads"] is False


def test_a_formula_in_a_csv_cell_stays_text(world, consumer):
    store(consumer, b"{}", "=HYPERLINK(1)", key=b"@SUM(A1)")
    browser, url = world.browser(world.owner), "/dead-letters/act/export/"
    page = browser.get(url)
    store(consumer)
    response = confirm(browser, url, page, format="csv", reason="Audit")
    [row] = csv.DictReader(io.StringIO(b"".join(response).decode("utf-8-sig"), newline=""))
    assert (row["error_message"], row["key"]) == ("'=HYPERLINK(1)", "'@SUM(A1)")
    assert response["Content-Disposition"].startswith('attachment; filename="dead-letters-')


def test_a_purged_dead_letter_is_exported_as_a_row(world, consumer):
    act(world.owner, "discard", store(consumer))
    pass_days(30)
    [row] = rows_of(start(world, world.owner))
    assert (row["content"], row["payload"]) == ("purged", None)


def test_a_running_export_follows_a_lost_role(world, consumer, monkeypatch):
    monkeypatch.setattr(export, "_PAGE_ROWS", 1)
    for _ in range(2):
        store(consumer, message="Long " * 100, value=json.dumps(["word " * 8000] * 2).encode())
    chunks = iter(start(world, world.viewer))
    first = next(chunks)
    world.viewer.memberships.all().delete()
    assert [row["content"] for row in rows_of([first, *chunks])] == ["masked", "hidden"]


def test_more_rows_take_no_more_queries_or_memory(world, consumer):
    def cost(more):
        for _ in range(more):
            store(consumer, json.dumps(["word " * 10_000]).encode())
        chunks = iter(start(world, world.owner))
        tracemalloc.start()
        with CaptureQueriesContext(connection) as queries:
            size = sum(map(len, chunks))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, len(queries), peak

    (size, queries, peak), (more_size, more_queries, more_peak) = cost(4), cost(36)
    assert more_queries == queries
    assert more_peak - peak < (more_size - size) / 4
