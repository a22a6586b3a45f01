"""`/metrics`, and the rules and dashboard that read it."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from consumers.lag.models import Group
from controlplane.alerts.kinds import KINDS
from tests.consumers.test_conditions import reading
from tests.consumers.test_pauses import pause
from tests.controlplane.alerts.test_deliveries import hold
from tests.controlplane.world import World
from tests.support.promtool import find_promtool

ROOT = Path(__file__).parent.parent
RULES, DASHBOARD = ROOT / "monitoring/rules.yml", ROOT / "monitoring/dashboard.json"


@pytest.fixture(scope="module")
def promtool():
    program = find_promtool()

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def world(db):
    return World()


def troubled(world, age=0):
    consumer = world.approved(topics=["orders", "refunds"])
    paused = pause(world, consumer).json()
    consumer.pauses.filter(pk=paused["id"]).update(topic="refunds")
    behind = reading(400, arriving=1, leaving=3, retention_left=900)
    world.observe(consumer, [behind, reading(400, topic="refunds", arriving=0, leaving=1)], age)
    hold(world, "drift", "pause-overdue", consumer=consumer.name)
    return consumer


def samples(world):
    text = world.api(world.viewer).get("/metrics").text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_metrics_are_the_stored_readings(world):
    troubled(world)
    Group.objects.create(
        cluster=world.cluster,
        name='a"b',
        is_listed=True,
        lag=7,
        sampled_at=Group.objects.get().sampled_at,
    )
    served = {s.name: s.value for s in samples(world) if s.labels.get("topic") != "refunds"}
    expected = {
        "lag_records": 4,
        "lag_seconds": 400,
        "retention_left_seconds": 900,
        "arriving_records_per_second": 1,
        "committed_records_per_second": 3,
        "catch_up_seconds": 4,
        "group_members": 1,
        "active_pauses": 1,
        "overdue_pauses": 0,
        "diagnosis": 1,
        "alert_firing": 1,
        "unowned_lag_records": 7,
    }
    assert {name: served[f"towpath_{name}"] for name in expected} == expected


def test_a_stale_reading_is_served_only_as_its_age(world):
    troubled(world, age=100)
    served = {sample.name: sample.value for sample in samples(world)}
    assert served["towpath_reading_age_seconds"] >= 100
    assert not {"towpath_lag_records", "towpath_group_members"} & served.keys()


def test_a_scrape_takes_no_more_queries_for_more_consumers(world):
    counts = []
    for _ in range(3):
        troubled(world)
        with CaptureQueriesContext(connection) as captured:
            samples(world)
        counts.append(len(captured))
    assert len(set(counts)) == 1


def test_every_metric_and_label_that_the_rules_and_the_dashboard_use_is_served(world):
    troubled(world)
    served = {sample.name: sample.labels.keys() for sample in samples(world)}
    text = RULES.read_text() + DASHBOARD.read_text()
    used = re.findall(r"(towpath_\w+)(\{.*?\})?", text)
    assert len(used) > 20
    for name, matchers in used:
        assert set(re.findall(r"(\w+)!?=", matchers)) <= served[name], name


def test_the_manual_lists_every_metric_and_every_kind_of_alert(world):
    text = world.api(world.viewer).get("/metrics").text
    names = [*re.findall(r"# TYPE towpath_(\w+)", text), *KINDS]
    page = (ROOT / "docs/alerts.md").read_text()
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_rules_pass_promtool(promtool):
    promtool("check", "rules", RULES)


def test_the_dashboards_queries_are_valid(promtool, tmp_path):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")


def test_the_rules_fire_on_what_towpath_serves(world, promtool, tmp_path):
    consumer = troubled(world)
    lines = re.findall(r"^(towpath.*) (.*)$", world.api(world.viewer).get("/metrics").text, re.M)
    series = [{"series": name, "values": f"{value}+0x20"} for name, value in lines]
    firing = ("ConsumerInTrouble", "ConsumerNeedsALook", "LagNearsItsLimit")
    check = {
        "expr": f'count by (alertname) (ALERTS{{alertstate="firing", consumer="{consumer}"}})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="Towpath{n}"}}', "value": 1} for n in firing],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")
