"""Each check finds its own fault in a small history, and nothing in a sound one."""

from functools import reduce

import pytest

from tests.chaos.books import Account
from tests.chaos.checker import History, findings
from tests.chaos.witness import Commit, Copy
from tests.chaos.workload import Event

EVENTS = [Event(n, "a", n + 1, 5, kind) for n, kind in enumerate(["plain", "failing", "plain"])]


def copy(topic, number, at):
    return Copy(topic, number, EVENTS[number].key, EVENTS[number].value, at)


RETRY, DEAD = copy("retry", 1, at=20), copy("dlt", 1, at=40)
SOUND = {
    "events": EVENTS,
    "topics": ["source", "retry", "dlt"],
    "logs": {("source", 0): [0, 1, 2], ("retry", 0): [1], ("dlt", 0): [1]},
    "copies": [RETRY, DEAD],
    "commits": [Commit("source", 0, 1, 10), Commit("source", 0, 3, 30), Commit("retry", 0, 1, 40)],
    "handled": [(0, 10), (2, 15), (0, 50)],
    "is_ordered": True,
}


def test_a_sound_history_has_no_findings_though_an_event_was_handled_twice():
    assert findings(History(**SOUND)) == {}


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("lost", {"handled": [(0, 10)], "commits": []}),
        ("lost", {"copies": [RETRY], "commits": []}),
        ("healthy_but_dead_lettered", {"copies": [RETRY, DEAD, copy("dlt", 2, at=50)]}),
        ("altered_copies", {"copies": [RETRY, DEAD._replace(value=b"")]}),
        ("early_commits", {"commits": [Commit("source", 0, 1, 9)]}),
        ("early_commits", {"commits": [Commit("source", 0, 3, 19)]}),
        ("early_commits", {"commits": [Commit("retry", 0, 1, 39)]}),
        ("early_commits", {"commits": [Commit("source", 0, 4, 99)]}),
        ("commits_moved_back", {"commits": [Commit("source", 0, n, 99) for n in (3, 2)]}),
        ("keys_out_of_order", {"handled": [(0, 10), (2, 9)]}),
    ],
)
def test_a_fault_is_found_by_its_own_check_alone(check, change):
    assert list(findings(History(**SOUND | change))) == [check]


FIRST, SECOND, THIRD = (Event(n, "a", n + 1, 10**n, "plain") for n in range(3))
SENT = [event._replace(number=n) for n, event in enumerate([SECOND, FIRST, THIRD, SECOND])]
UNREADABLE = Event(4, "a", 3, 7, "undecodable")


@pytest.mark.parametrize(
    ("checks", "applied", "change"),
    [
        ([], [FIRST, SECOND, THIRD], {}),
        ([], [SECOND, FIRST, THIRD], {"is_ordered": False}),
        (["effects_out_of_order"], [SECOND, FIRST, THIRD], {}),
        (["effects_missing"], [FIRST, SECOND], {}),
        (["effects_twice"], [FIRST, SECOND, THIRD, SECOND], {}),
        (["wrong_balances"], [FIRST, SECOND, SECOND], {}),
        (["left_parked"], [FIRST, SECOND, THIRD], {"parked": [("a", 2)]}),
        (
            ["unreadable_but_not_dead_lettered"],
            [FIRST, SECOND, THIRD],
            {"events": [*SENT, UNREADABLE]},
        ),
    ],
)
def test_accounts_are_judged_against_each_event_once_and_in_order(checks, applied, change):
    accounts = {"a": reduce(Account.after, applied, Account())}
    history = SOUND | {"events": SENT, "copies": [], "accounts": accounts} | change
    assert list(findings(History(**history))) == checks
