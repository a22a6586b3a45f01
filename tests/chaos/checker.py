"""Judges a finished round from its history alone. Each check yields what it finds wrong."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from tests.chaos.books import due


@dataclass
class History:
    """Times are milliseconds on the one clock that the broker and the handlers share."""

    events: list
    """All that were sent, by number."""
    topics: list
    """The source first, then any retry tiers in order, and dead letters last."""
    logs: dict
    copies: list
    commits: list
    handled: list
    """The ledger's entries."""
    is_ordered: bool
    accounts: dict | None = None
    """As the database has them at the end, where the effect is in one."""
    parked: tuple = ()

    @property
    def checks(self):
        return _LEDGER_CHECKS if self.accounts is None else _DATABASE_CHECKS

    @cached_property
    def wrong_accounts(self):
        """Each is what an account holds, what it should, and a sentence that says both."""
        expected = due(self.events)
        return [
            (found, expected[name], f"{name} holds {found}, and should hold {expected[name]}")
            for name, found in sorted(self.accounts.items())
            if found != expected[name]
        ]

    @cached_property
    def first_handled(self):
        """By event number. Infinite for an event that never was."""
        times = [math.inf] * len(self.events)
        for number, at in self.handled:
            times[number] = min(at, times[number])
        return times

    @cached_property
    def dead_letters(self):
        return {copy.number for copy in self.copies if copy.topic == self.topics[-1]}

    def settled(self, topic):
        """When each event was first handled, or safe on a topic beyond this one."""
        times, beyond = self.first_handled.copy(), self.topics[self.topics.index(topic) + 1 :]
        for copy in self.copies:
            if copy.topic in beyond:
                times[copy.number] = min(copy.at, times[copy.number])
        return times


def lost(history):
    for event, at in zip(history.events, history.first_handled, strict=True):
        if at == math.inf and event.number not in history.dead_letters:
            yield f"{event} was neither handled nor dead-lettered"


def healthy_but_dead_lettered(history):
    for number in sorted(history.dead_letters):
        if not history.events[number].is_poison:
            yield str(history.events[number])


def altered_copies(history):
    for copy in history.copies:
        event = history.events[copy.number]
        if (copy.key, copy.value) != (event.key, event.value):
            yield f"{copy} differs from {event}"


def early_commits(history):
    settled = {topic: history.settled(topic) for topic in history.topics[:-1]}
    safe_from = {
        (topic, partition): [0, *accumulate((settled[topic][number] for number in log), max)]
        for (topic, partition), log in history.logs.items()
        if topic in settled
    }
    for commit in history.commits:
        times = safe_from.get((commit.topic, commit.partition), [0])
        if commit.offset >= len(times):
            yield f"{commit} is beyond the end of the log"
        elif times[commit.offset] > commit.at:
            first = next(offset for offset, at in enumerate(times) if at > commit.at) - 1
            yield f"{commit} passed offset {first}, which had not settled"


def commits_moved_back(history):
    latest = {}
    for commit in history.commits:
        before = latest.get((commit.topic, commit.partition), commit)
        if commit.offset < before.offset:
            yield f"{commit} came after {before}"
        latest[commit.topic, commit.partition] = commit


def keys_out_of_order(history):
    """A redelivery repeats old events, so only each one's first handling counts."""
    latest = {}
    for event, at in zip(history.events, history.first_handled, strict=True):
        if history.is_ordered and at < math.inf:
            if at < latest.get(event.account, 0):
                yield f"{event} overtook the event before it"
            latest[event.account] = at


def effects_missing(history):
    return (text for found, right, text in history.wrong_accounts if found.entries < right.entries)


def effects_twice(history):
    return (text for found, right, text in history.wrong_accounts if found.entries > right.entries)


def wrong_balances(history):
    """With the right number of entries: one effect is missing, and another came twice."""
    for found, right, text in history.wrong_accounts:
        if found.entries == right.entries and found.balance != right.balance:
            yield text


def effects_out_of_order(history):
    for found, right, text in history.wrong_accounts:
        if history.is_ordered and (found.entries, found.balance) == (right.entries, right.balance):
            yield text


def left_parked(history):
    return (f"number {sequence} of {key}" for key, sequence in history.parked)


def unreadable_but_not_dead_lettered(history):
    for event in history.events:
        if event.kind == "undecodable" and event.number not in history.dead_letters:
            yield str(event)


_BROKER_CHECKS = (healthy_but_dead_lettered, altered_copies, commits_moved_back)
_LEDGER_CHECKS = (lost, early_commits, keys_out_of_order, *_BROKER_CHECKS)
_DATABASE_CHECKS = (
    effects_missing,
    effects_twice,
    wrong_balances,
    effects_out_of_order,
    left_parked,
    unreadable_but_not_dead_lettered,
    *_BROKER_CHECKS,
)


def findings(history):
    """By the name of the check. Those that found nothing are left out."""
    return {check.__name__: found for check in history.checks if (found := list(check(history)))}
