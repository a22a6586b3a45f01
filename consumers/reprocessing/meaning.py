"""What reading records again means for one consumer, in the words of a preview."""

from typing import Literal

import msgspec

from controlplane.wording import span
from towpath.definition import Definition

_DAY = 86_400


class Note(msgspec.Struct, frozen=True):
    tone: Literal["good", "plain", "warn", "bad"]
    text: str


def of_repeating(definition: Definition, age: float | None, delay: float) -> Note:
    """`age` is the oldest record's, if it is known, and it may be read `delay` seconds from now."""
    policy = definition.idempotency
    if policy.has_inbox and policy.strategy in ("inbox", "none", None):
        return _of_inbox(definition, age, delay)
    match policy.strategy:
        case "version":
            return Note("good", "It compares versions, so records that it has applied are stale.")
        case "natural":
            return Note("good", "Its definition declares its effect safe to repeat.")
        case "idempotency-key":
            return Note(
                "warn",
                "Its calls carry the same idempotency keys again. They repeat their effect "
                "wherever the receiver has forgotten a key, which many do after a day.",
            )
    if definition.effect == "none":
        return Note("good", "It declares no effect, so a repeated record does no harm.")
    return Note("bad", "It has no idempotency: every record read again repeats its effect.")


def _of_inbox(definition: Definition, age: float | None, delay: float) -> Note:
    memory = definition.idempotency.retention_days * _DAY
    remembers = f"Its inbox remembers {span(memory)}"
    if age is None:
        return Note(
            "warn",
            f"{remembers}, and the records' age is unknown. Older ones repeat their effect.",
        )
    if age > memory:
        return Note(
            "bad",
            f"{remembers}, but the oldest record is {span(age)} old. "
            "Those that it has forgotten repeat their effect.",
        )
    if age + delay > memory:
        return Note(
            "warn",
            f"{remembers}, and may forget the oldest record in {span(memory - age)}. "
            "One that is read after that repeats its effect.",
        )
    return Note(
        "good",
        f"{remembers}, and the oldest record is {span(age)} old, so only missing effects happen.",
    )
