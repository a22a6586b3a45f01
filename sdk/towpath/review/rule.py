"""How a rule is written: a question, what is at stake, and a function that answers it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from towpath.definition import Definition
from towpath.review.evidence import Evidence
from towpath.review.items import Basis, Status


class Finding(NamedTuple):
    status: Status
    evidence: str
    fix: str = ""
    """Where the rule's usual fix is not the one."""
    takes_answer: bool = False
    is_refused: bool = False
    """The runtime would not run it, so no waiver can help."""


passed = partial(Finding, Status.PASSED)
warning = partial(Finding, Status.WARNING)
blocking = partial(Finding, Status.BLOCKING)
unchecked = partial(Finding, Status.NOT_CHECKED)
missing = partial(Finding, Status.WAITING)
"""A fact that the definition has a place for."""
ask = partial(Finding, Status.WAITING, takes_answer=True)
"""Something that only a person can say."""

ASSUMED = " (assumed)"

Check = Callable[[Definition, Evidence], Finding]


@dataclass(frozen=True)
class Rule:
    name: str
    question: str
    risk: str
    fix: str
    check: Check
    field: str
    basis: Basis
    shows_drift: bool


def rule(
    question: str,
    *,
    risk: str,
    fix: str,
    field: str = "",
    basis: Basis = "definition",
    shows_drift: bool = False,
) -> Callable[[Check], Rule]:
    def make(check: Check) -> Rule:
        name = check.__name__.replace("_", "-")
        return Rule(name, question, risk, fix, check, field, basis, shows_drift)

    return make


def said(definition: Definition, path: str) -> str:
    """To follow a value in a sentence."""
    return ASSUMED if path in definition.assumed else ""


def duration(milliseconds: float) -> str:
    for unit, size in (("days", 86_400_000), ("h", 3_600_000), ("min", 60_000), ("s", 1000)):
        if milliseconds >= 2 * size:
            return f"{round(milliseconds / size, 1):,g} {unit}"
    return f"{milliseconds:,g} ms"
