"""Crashes a consumer at every point between fetch, effect and commit, and compares the results."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from towpath.errors import SetupError
from towpath.testing.fuse import Crash
from towpath.testing.harness import Harness

_MOST_SHOWN = 5


class UnsafeHandler(AssertionError):
    """A crash or a redelivery changes the result."""


class _End(NamedTuple):
    """Output and dead letters are sets, since they may repeat: they may not differ, or be lost."""

    effect: Any
    output: set[tuple[Any, ...]]
    dead_letters: set[tuple[Any, ...]]


def assert_crash_safe(
    harness: Harness, *, observe: Callable[[], Any], reset: Callable[[], object]
) -> list[str]:
    """Runs the harness's records undisturbed, then with a redelivery of all, then once for each
    point with a crash and a restart there. Raises `UnsafeHandler` unless all end alike, and
    otherwise names the points that it tried.

    `observe` gives the state that the handlers change, and `reset` puts it back to the start.
    """

    def begin() -> None:
        harness.start_over()
        reset()

    def end() -> _End:
        return _End(
            copy.deepcopy(observe()),
            {(*record[:3], tuple(record.headers)) for record in harness.published},
            {(letter.key, letter.value) for letter in harness.dead_letters},
        )

    begin()
    untouched = end()
    if untouched != end():
        raise TypeError("`observe` must give plain values that compare equal, such as a list.")
    harness.run()
    if harness.fuse.is_nested:
        raise SetupError(
            "The test runs inside a transaction, so nothing commits. Use `TransactionTestCase`, "
            "or `pytest.mark.django_db(transaction=True)`."
        )
    if harness.unsettled:
        why = " ".join(problem.summary for problem in harness.problems)
        raise UnsafeHandler(f"Some records never settled, so they cannot be checked. {why}")
    expected, points = end(), harness.fuse.points[:]
    if (expected.effect, expected.output) == (untouched.effect, untouched.output):
        failure = next((f" One failed with {d.error!r}." for d in harness.dead_letters), "")
        raise UnsafeHandler(f"The records change nothing that `observe` sees.{failure}")
    harness.redeliver()
    findings = _differences("After every record was delivered again", expected, end())

    begin()
    harness.run()
    if differences := _differences("With no crash at all", expected, end()):
        raise UnsafeHandler(
            f"{differences[0]} Does `reset` undo everything, and `observe` leave out times and ids?"
        )
    for index, point in enumerate(points):
        begin()
        harness.fuse.blow_at = index
        with suppress(Crash):
            harness.run()
        harness.restart()
        harness.run()
        findings += _differences(f"After a crash {point}", expected, end())
    if findings:
        more = len(findings) - _MOST_SHOWN
        raise UnsafeHandler(
            "\n".join(findings[:_MOST_SHOWN] + [f"And {more} more."] * (more > 0))
            + "\nWrite through `ctx.db` with the inbox, or pass `ctx.idempotency_key` along."
        )
    return points


def _differences(when: str, expected: _End, found: _End) -> list[str]:
    return [
        f"{when}, the {name.replace('_', ' ')} came out as {theirs!r}, not {ours!r}."
        for name, ours, theirs in zip(_End._fields, expected, found, strict=True)
        if ours != theirs
    ]
