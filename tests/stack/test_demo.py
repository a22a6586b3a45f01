import json
import stat

import psycopg

from controlplane.demo.client import Client
from controlplane.stack.ports import is_free
from tests.support import until

LISTS = (
    "teams/",
    "users/",
    "memberships/",
    "group-mappings/",
    "tokens/",
    "consumer-tokens/",
    "revisions/",
    "replays/",
)


def client(run, role):
    return Client(run.url, run.demo_json["users"][role]["token"])


def state_of(api, name):
    return api.get(f"consumers/{name}/")["status"]["state"]


def row_counts(run):
    return {path: len(list(client(run, "admin").each(path))) for path in LISTS}


def test_the_demo_shows_each_trouble_and_a_second_start_adds_nothing(towpath_server, home):
    run = towpath_server("demo").ready()
    facts = run.demo_json
    assert stat.S_IMODE((home / "demo.json").stat().st_mode) == 0o600
    assert set(facts) == {"url", "kafka", "cluster", "team", "users"}
    assert set(facts["users"]) == {"owner", "reviewer", "on-call", "auditor", "admin"}
    assert all(user["password"] in run.output for user in facts["users"].values())
    on_call, reviewer = client(run, "on-call"), client(run, "reviewer")

    for name, state in {
        "loyalty-points": "blocked",
        "order-emails": "in-review",
        "payment-capture": "healthy",
        "best-sellers": "healthy",
        "pick-lists": "failing",
        "stock-book": "parked",
        "ledger-export": "held",
        "stock-levels": "behind",
        "search-indexer": "drifted",
    }.items():
        until(lambda: state_of(on_call, name) == state, 90, f"{name} to be {state}")  # noqa: B023
    failures = on_call.each("dead-letters/", consumer="invoice-writer")
    assert len({letter["error_class"] for letter in failures}) == 3

    def lost_by():
        return {row["consumer"]: row for row in on_call.each("dead-letters/", text="order 1234")}

    until(lambda: lost_by().keys() == {"pick-lists", "invoice-writer", "settlement"}, 60)
    until(lambda: lost_by()["settlement"]["source"] == "fetched", 60)
    assert "card [masked]" in lost_by()["settlement"]["error_message"]

    until(lambda: list(on_call.each("dead-letter-actions/", verb="note")))
    assert len(list(on_call.each("failure-groups/", assignee="owner"))) == 1
    assert [grant["user"] for grant in on_call.each("grants/")] == ["support"]

    def replays():
        return {replay["consumer"]: replay["state"] for replay in on_call.each("replays/")}

    until(lambda: replays() == {"settlement": "finished", "invoice-writer": "pending"}, 90)
    [repair] = on_call.each("replays/", consumer="invoice-writer")
    reviewer.post(f"approvals/{repair['approval']['id']}/approve/")
    until(lambda: on_call.get(f"replays/{repair['id']}/")["outcomes"] == {"applied": 1}, 60)

    [waiver] = on_call.each("waivers/")
    assert (waiver["consumer"], waiver["approval"]["state"]) == ("search-indexer", "approved")

    [glass] = reviewer.each("approvals/", only="unreviewed")
    assert (glass["consumer"], glass["decided_by"]) == ("stock-levels", "on-call")

    pages = home / "demo/shop/pages.txt"
    until(lambda: "New dead letters: invoice-writer" in pages.read_text(), 60)

    def unowned():
        return {g["name"]: len(g["retry_groups"]) for g in on_call.each("groups/", unowned="true")}

    until(lambda: unowned() == {"fraud-check": 3, "connect-sales-to-lake": 0}, 60)

    stop, *_ = on_call.get("consumers/ledger-export/")["problems"]
    place = {key: stop[key] for key in ("topic", "partition", "offset")}
    skip = on_call.post("skips/", consumer="ledger-export", reason="Booked by hand.", **place)
    until(lambda: on_call.get(f"skips/{skip['id']}/")["passed_at"], 60)
    rejected = {"consumer": "ledger-export", "error_class": "Reject"}
    [letter] = until(lambda: list(on_call.each("dead-letters/", **rejected)))
    assert letter["origin_offset"] == stop["offset"]

    waiting = reviewer.get("consumers/order-emails/")["approval"]
    reviewer.post(f"approvals/{waiting['id']}/approve/")
    until(lambda: "SKU-1049" in (home / "demo/shop/catalogue.json").read_text(), 60)
    for name in ("pick-lists", "stock-book"):
        replay = on_call.post("replays/", consumer=name, filter={}, reason="It is catalogued.")
        reviewer.post(f"approvals/{replay['approval']['id']}/approve/")
    timeouts = {"consumer": "settlement", "filter": {"error_class": "Timeout"}}
    observed = on_call.post("replays/", reason="The acquirer is back.", canary=1000, **timeouts)
    [consent] = observed["approval"]["consents"]
    assert consent["why"].startswith("fraud-check would receive")
    client(run, "admin").post(f"consents/{consent['id']}/agree/")
    reviewer.post(f"approvals/{observed['approval']['id']}/approve/")
    for name in ("pick-lists", "stock-book", "order-emails"):
        until(lambda: state_of(on_call, name) == "healthy", 60, f"{name} to be healthy")  # noqa: B023
    url = json.loads((home / "environment.json").read_text())["DATABASE_URL"]
    with psycopg.connect(url, dbname="warehouse", autocommit=True) as warehouse:
        held = "SELECT held FROM stock WHERE sku = 'SKU-1049'"
        until(lambda: warehouse.execute(held).fetchall() == [(24 - 12 - 12,)])

    consumed = {"no-failure-seen": observed["total"]}
    until(lambda: on_call.get(f"replays/{observed['id']}/")["outcomes"] == consumed, 60)

    before = row_counts(run)
    assert run.stop() == 0
    assert all(map(is_free, run.ports))
    assert not (home / "demo.json").exists()

    again = towpath_server("demo", PORT=str(run.port)).ready()
    assert again.demo_json == facts
    assert row_counts(again) == before
