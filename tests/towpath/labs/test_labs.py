"""`towpath lab`, run as its user runs it."""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest
from click.testing import CliRunner

from tests.support import until
from towpath.cli import main
from towpath.labs import catalogue, hot_partition
from towpath.labs.cluster import Cluster, LabError
from towpath.labs.trial import Design

NAMES = ["auto-commit", "manual-commit", "slow-handler", "rebalance-listener", "hot-partition"]


def environ(kafka):
    return os.environ | {"KAFKA_BOOTSTRAP_SERVERS": kafka.bootstrap}


@contextmanager
def started(kafka, name):
    with subprocess.Popen(
        [sys.executable, "-m", "towpath", "lab", name],
        env=environ(kafka) | {"TOWPATH_URL": "not for the labs", "TOWPATH_PROCESSES": "none"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def on_the_broker(kafka, lab):
    groups = kafka.admin.list_consumer_groups().result()
    assert not groups.errors
    names = [*kafka.admin.list_topics(timeout=30).topics, *(g.group_id for g in groups.valid)]
    return [name for name in names if name.startswith(f"towpath-lab-{lab}")]


def assert_nothing_is_left(kafka, lab):
    until(lambda: not on_the_broker(kafka, lab), what="the deletions to show")


@pytest.fixture(scope="module")
def observed(kafka):
    """Gives a lab's two columns. The labs mostly wait for timeouts, so they all run at once."""
    with ExitStack() as stack:
        processes = {name: stack.enter_context(started(kafka, name)) for name in NAMES}
        outputs = {name: process.communicate()[0] for name, process in processes.items()}

    def columns(name):
        assert processes[name].returncode == 0, outputs[name]
        assert_nothing_is_left(kafka, name)
        rows = re.findall(r"^  (\w.*?) {3,}(\d.*?) {3,}(\d.*)$", outputs[name], re.MULTILINE)
        return [{row[0]: figure(row[side]) for row in rows} for side in (1, 2)]

    return columns


def figure(cell):
    numbers = [int(number) for number in cell.replace(",", "").split(" / ")]
    return numbers if len(numbers) > 1 else numbers[0]


def test_auto_commit_loses_what_it_committed_ahead_of_the_handler(observed):
    naive, safe = observed("auto-commit")
    assert naive["handled at SIGKILL"] == safe["handled at SIGKILL"] == 40
    assert naive["records lost"] == naive["committed at SIGKILL"] - 40 > 0
    assert naive["lag after the restart"] == 0
    assert (safe["committed at SIGKILL"], safe["records lost"]) == (40, 0)


def test_both_designs_redeliver_but_only_the_unkeyed_effect_repeats(observed):
    naive, safe = observed("manual-commit")
    assert naive["effects applied twice"] == naive["handled twice"] > 0
    assert safe["handled twice"] > 0
    assert safe["effects applied twice"] == safe["effects missing"] == 0


def test_a_slow_handler_evicts_only_the_loop_that_runs_it_between_polls(observed):
    naive, safe = observed("slow-handler")
    assert naive["evictions"] == 1
    assert (naive["handled twice"], naive["records committed"]) == (9, 0)
    assert (safe["evictions"], safe["handled twice"], safe["records committed"]) == (0, 0, 10)


def test_a_handover_repeats_records_unless_they_are_committed_on_revoke(observed):
    naive, safe = observed("rebalance-listener")
    for side in (naive, safe):
        assert side["assigned to the first"] == [0, 1, 2, 3]
        assert side["revoked from the first"] == side["assigned to the second"]
    assert naive["handled twice"] >= 50
    assert safe["handled twice"] == 0


def test_one_key_puts_all_lag_on_one_partition(observed):
    naive, safe = observed("hot-partition")
    assert sorted(map(bool, naive["lag by partition"])) == [False, False, True]
    assert max(safe["lag by partition"]) < safe["records sent"] / 2
    assert (naive["idle members"], safe["idle members"]) == (2, 0)


def test_ctrl_c_removes_the_labs_topics_and_groups_and_nothing_else(kafka):
    bystander = kafka.create_topic("towpath-lab-bystander")
    with started(kafka, "3") as process:
        until(lambda: len(on_the_broker(kafka, "slow-handler")) == 6, what="4 topics and 2 groups")
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 130, output
    assert_nothing_is_left(kafka, "slow-handler")
    assert bystander in kafka.admin.list_topics(timeout=30).topics


def test_a_member_that_crashes_fails_the_lab_with_its_output(kafka):
    lab = replace(hot_partition.lab, name="broken", naive=Design("absent", "no_such_module:loop"))
    with pytest.raises(LabError, match="No module named 'no_such_module'"):
        lab.run(Cluster(environ(kafka)), threading.Event())
    assert_nothing_is_left(kafka, "broken")


def test_an_effect_that_does_not_show_fails_and_teaches_no_lesson(kafka, monkeypatch):
    def spread_only(trial):
        trial.send(300)
        return {"lag by partition": trial.lag(), "idle members": 0}

    lab = replace(hot_partition.lab, naive=hot_partition.lab.safe, experiment=spread_only)
    monkeypatch.setattr(catalogue, "LABS", [lab, lab])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    result = CliRunner().invoke(main, ["lab", "all"], env=environ(kafka))
    assert result.exit_code == 1
    assert result.output.count("not observed: one key's lag is in one partition") == 2
    assert lab.lesson[:30] not in result.output


def test_no_name_lists_the_labs():
    lines = CliRunner().invoke(main, ["lab"]).output.splitlines()
    assert [line.split()[:2] for line in lines] == [[str(n), x] for n, x in enumerate(NAMES, 1)]


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [("6", 2, "There is no lab 6"), ("1", 1, "Set KAFKA_BOOTSTRAP_SERVERS")],
)
def test_a_wrong_name_or_no_address_is_explained(name, status, message):
    result = CliRunner().invoke(main, ["lab", name], env={"KAFKA_BOOTSTRAP_SERVERS": None})
    assert result.exit_code == status
    assert message in result.output
