"""The distinctions that are too slow, or too rare, to provoke."""

from types import SimpleNamespace

import pytest

from consumers.diagnosis.causes import NEXT_STEPS, diagnose
from consumers.diagnosis.symptoms import Symptoms, Usual, Work
from tests.test_docs import ROOT


def partition(number, **facts):
    calm = {"lag": 0, "waited": 0, "still_for": 0, "arriving": 10, "leaving": 10, "lost": 0}
    place = {"topic": "t", "partition": number, "owner": "one", "committed": 5, "hidden_for": 0}
    return SimpleNamespace(**place | calm | facts)


def cause(*readings, **symptoms):
    found = diagnose(Symptoms(**{"limit": 60, "members": ["one"], **symptoms}, readings=readings))
    return found and found.cause


LATE = {"lag": 5000, "waited": 100}
STILL = LATE | {"still_for": 100, "leaving": 0}


def test_an_observed_partition_is_stuck_only_if_others_move():
    assert cause(partition(0, **STILL), partition(1)) == "stuck-record"
    assert cause(partition(0, **STILL), partition(1, **STILL)) == "unclear"


def test_a_consumer_that_assigns_its_own_partitions_is_not_down_while_it_commits():
    assert cause(partition(0, owner=None), members=[]) is None
    assert cause(partition(0, owner=None, leaving=0), members=[]) == "consumer-down"


def test_a_backlog_that_is_shrinking_is_not_blamed_on_anything():
    shrinking = LATE | {"leaving": 50}
    assert cause(partition(0, **shrinking), partition(1, **shrinking)) == "catching-up"


def test_trouble_on_a_running_partition_is_not_hidden_by_a_pause_of_another():
    pause = {"pause": "Paused.", "paused": frozenset({("t", 0)})}
    assert cause(partition(0, **STILL), partition(1), **pause) == "paused"
    assert (
        cause(partition(0, **STILL), partition(1, **STILL), partition(2), **pause) == "stuck-record"
    )


@pytest.mark.parametrize(
    ("usual", "expected"),
    [
        (Usual(), "unclear"),
        (Usual(arriving=10, handler_ms=100), "more-traffic"),
        (Usual(arriving=30, handler_ms=10), "slow-dependency"),
    ],
)
def test_the_same_readings_mean_what_the_usual_ones_make_of_them(usual, expected):
    behind = partition(0, **LATE, arriving=30)
    assert cause(behind, work=Work(settled=10, handler_ms=100, busy=1), usual=usual) == expected


def test_every_cause_is_in_the_manual():
    page = (ROOT / "docs/diagnosis.md").read_text()
    assert [name for name in NEXT_STEPS if f"| `{name}` |" not in page] == []
