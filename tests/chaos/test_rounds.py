"""Short rounds. Between them they have every fault, protocol, handler and commit strategy."""

from dataclasses import replace

import pytest

from tests.chaos import faults
from tests.chaos.checker import findings
from tests.chaos.rounds import Round
from tests.chaos.setups import SETUPS
from tests.support.kafka import Broker
from tests.support.servers import running

ROUNDS = {
    "default": [faults.sigstop, faults.sigterm, faults.broker_kill],
    "kip-848": [faults.join, faults.leave, faults.broker_restart],
    "eager": [faults.sigkill_in_a_rebalance],
    "each-record": [faults.sigterm],
    "static": [faults.sigkill],
}


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with running(Broker, tmp_path_factory) as server:
        yield server


@pytest.mark.parametrize(("setup", "kinds"), ROUNDS.items(), ids=ROUNDS)
def test_nothing_lost_and_progress_resumes_through_faults(broker, tmp_path, setup, kinds):
    records = 1000 if SETUPS[setup].ack_mode == "record" else 5000 * len(kinds)
    history = Round(broker, tmp_path, SETUPS[setup], seed=1).run(records, len(kinds), kinds)
    assert findings(history) == {}
    poison = {history.events[number].kind for number in history.dead_letters}
    assert poison == {"undecodable", "rejected", "failing"}


def test_the_checker_catches_a_runtime_that_commits_too_early(broker, tmp_path):
    hasty = replace(SETUPS["default"], ack_mode="partition", module="tests.chaos.hasty_service")
    history = Round(broker, tmp_path, hasty, seed=1).run(5000, 1, [faults.join])
    assert "which had not settled" in findings(history)["early_commits"][0]
