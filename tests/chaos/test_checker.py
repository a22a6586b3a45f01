"""Each check finds its own fault in a small history, and nothing in a sound one."""

import pytest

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
