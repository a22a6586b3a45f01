"""What a crash does at each point of a record's way, under one definition."""

from typing import Literal, NamedTuple

from towpath.definition import Definition
from towpath.review import answers
from towpath.review.items import Status

Outcome = Literal["safe", "duplicate", "loss", "unknown"]
Verdict = tuple[Outcome, str]


class CrashPoint(NamedTuple):
    point: str
    outcome: Outcome
    why: str


def crash_table(definition: Definition) -> list[CrashPoint]:
    comes_again: Verdict = ("safe", "Nothing is committed, so the record comes again.")
    after_commit: Verdict = ("safe", "The effect is done, and the record does not come again.")
    early = _committed_early(definition)
    return [
        CrashPoint("After the fetch, before the handler", *(early or comes_again)),
        CrashPoint(
            "In the handler, before its effect is complete", *(early or _half_done(definition))
        ),
        CrashPoint("After the effect, before the commit", *_repeated(definition)),
        CrashPoint(
            "While a failed record is being dead-lettered", *(early or _failing(definition))
        ),
        CrashPoint("After the commit", *after_commit),
    ]


def _committed_early(definition: Definition) -> Verdict | None:
    if definition.auto_commit:
        return "loss", "The timer may have committed the record already."
    if definition.is_managed:
        return None
    if answers.status_of(definition.answers.get("commit-after-effect", "")) is Status.WARNING:
        return "loss", "Its code may have acknowledged the record already."
    if definition.auto_commit is None:
        return "unknown", "It is lost if the client commits automatically, which is not stated."
    return None


def _half_done(definition: Definition) -> Verdict:
    if definition.effect == "database":
        return "safe", "Its transaction rolls back, and the record comes again."
    return _repeated(definition)


def _repeated(definition: Definition) -> Verdict:
    effect, idempotency = definition.effect, definition.idempotency
    if effect == "none":
        if definition.ack_mode == "transactional":
            return "safe", "The Kafka transaction aborts, so its output is never seen."
        return "safe", "The record comes again, and changes nothing."
    if idempotency.strategy == "natural":
        return "safe", "The record comes again, and its effect is safe to repeat."
    if idempotency.strategy == "idempotency-key":
        return "safe", "The call is made again under the same key, and the service ignores it."
    if effect is None:
        return "unknown", "The record comes again. What that does depends on the unstated effect."
    if not (idempotency.has_inbox or idempotency.strategy == "version"):
        if idempotency.strategy is None and not definition.is_managed:
            return "unknown", "The record comes again, and its idempotency is not stated."
        return "duplicate", "The record comes again, and nothing recognises it."
    if effect == "external":
        return "duplicate", "The outside call may be made, and its claim not yet committed."
    if definition.ack_mode == "transactional":
        return "loss", "The output is aborted, and the redelivery is skipped as done."
    check = "inbox" if idempotency.has_inbox else "version check"
    return "safe", f"The record comes again, and the {check} skips it."


def _failing(definition: Definition) -> Verdict:
    if definition.dead_letter_topic is None:
        return "unknown", "No dead-letter topic is named, so the record may simply be dropped."
    return "duplicate", "It is committed only after the copy is written, so the copy may repeat."
