"""Short rounds. Between them they have every protocol, kind of handler and offset commit."""

from dataclasses import replace

import pytest

from tests.chaos import faults
from tests.chaos.checker import findings
from tests.chaos.rounds import Round
from tests.chaos.setups import SETUPS
from tests.support.kafka import Broker
from tests.support.servers import Database, running

ROUNDS = {
    "kip-848": [faults.broker_kill],
    "each-record": [faults.sigterm],
    "static": [faults.sigkill],
}
DATABASE_ROUNDS = {
    "database": [faults.sigstop, faults.database_kill],
    "version": [faults.database_restart],
    "database-batch": [faults.sigkill_in_a_rebalance],
    "django": [faults.database_restart],
}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with running(Broker, tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with running(Database, tmp_path_factory) as server:
        yield server


@pytest.mark.parametrize(("setup", "kinds"), ROUNDS.items(), ids=ROUNDS)
def test_nothing_lost_and_progress_resumes_through_faults(broker, database, tmp_path, setup, kinds):
    records = 1000 if SETUPS[setup].ack_mode == "record" else 5000 * len(kinds)
    history = Round(broker, database, tmp_path, SETUPS[setup], seed=1).run(
        records, len(kinds), kinds
    )
    assert findings(history) == {}
    poison = {history.events[number].kind for number in history.dead_letters}
    assert poison == {"undecodable", "rejected", "failing"}


def test_the_checker_catches_a_runtime_that_commits_too_early(broker, database, tmp_path):
    hasty = replace(SETUPS["cooperative"], ack_mode="partition", module="tests.chaos.hasty_service")
    history = Round(broker, database, tmp_path, hasty, seed=1).run(5000, 1, [faults.join])
    assert "which had not settled" in findings(history)["early_commits"][0]


@pytest.mark.parametrize(("setup", "kinds"), DATABASE_ROUNDS.items(), ids=DATABASE_ROUNDS)
def test_applied_once_and_keys_in_order_through_faults(broker, database, tmp_path, setup, kinds):
    round_ = Round(broker, database, tmp_path, SETUPS[setup], seed=1)
    history = round_.run(2000 * len(kinds), len(kinds), kinds)
    assert findings(history) == {}
    replays = (copy.number for copy in history.copies if copy.topic.endswith(".replay"))
    assert {history.events[number].kind for number in replays} == {"rejected", "failing"}


@pytest.mark.parametrize(
    ("setup", "service", "finding"),
    [
        # A sequence field would skip the repeats as stale, and hide that the inbox is gone.
        pytest.param("inbox", "forgetful_service", "effects_twice", id="inbox"),
        pytest.param("database", "disorderly_service", "effects_out_of_order", id="order"),
    ],
)
def test_the_checker_catches_a_disabled_guard(broker, database, tmp_path, setup, service, finding):
    sabotaged = replace(SETUPS[setup], module=f"tests.chaos.{service}")
    history = Round(broker, database, tmp_path, sabotaged, seed=1).run(2000, 1, [faults.join])
    assert list(findings(history)) == [finding]
