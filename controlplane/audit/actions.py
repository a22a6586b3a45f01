"""What actions mean to a reader. An action is named `thing.what-was-done`."""

from collections.abc import Mapping
from typing import Any

REFUSED = "request.refused"
PAUSES = ["pause.asked", "pause.recorded", "pause.kept"]
REPLAYS = ["replay.asked", "backfill.asked", "reset.asked"]
INTERVENTIONS = PAUSES + REPLAYS

_EXCEPTIONAL_FLAGS = {
    "broke_glass": "break-glass",
    "self_approved": "self-approval",
    "shared_password": "shared-password",
}
_EXCEPTIONAL_ACTIONS = {
    "waiver.asked": "waiver",
    "dead-letter.repaired": "repair",
    "dead-letters.discard-started": "discard",
    "dead-letters.discarded": "discard",
    "dead-letters.purge-started": "purge",
    "dead-letters.purged": "purge",
    "skip.asked": "skip",
    "user.password-reset": "password-reset",
    "dead-letter.revealed": "reveal",
    "dead-letter.downloaded": "download",
    "dead-letters.exported": "download",
}
EXCEPTIONS = list(dict.fromkeys([*_EXCEPTIONAL_FLAGS.values(), *_EXCEPTIONAL_ACTIONS.values()]))

_SENTENCES = {
    "*.asked": "{actor} asked for {subject}",
    "*.sent-back": "{actor} sent back {subject}",
    "*.withdrawn": "{actor} withdrew {subject}",
    "*.expired": "{subject} expired",
    "*.done": "{subject} was done",
    "*.failed": "{subject} failed",
    "*.declined": "{subject} was declined",
    "*.finished": "{subject} finished",
    "*.altering": "{actor} began to move the offsets of {subject}",
    "alert.*": "{actor} {did} the alert “{subject}”",
    "audit.check-asked": "{actor} asked for a check of the history",
    "audit.checked": "{actor} checked the history",
    "audit.exported": "{actor} exported {subject}",
    "break-glass.reviewed": "{actor} reviewed the use of break-glass for {subject}",
    "channel.*": "{actor} {did} the channel {subject}",
    "cluster.*": "{actor} {did} the cluster {subject}",
    "consent.agreed": "{actor} agreed to {subject}",
    "consumer.registered": "{actor} registered {consumer}",
    "dead-letters.*": "{actor} {did} dead letters of {consumer}",
    "dead-letters.key-looked-up": "{actor} looked up a key in the dead letters of {consumer}",
    "dead-letters.key-purge-asked": "{actor} asked to purge a key from {consumer}",
    "dead-letter.repair-removed": "{actor} removed the repair of {subject}",
    "encryption.rotated": "{actor} rotated the encryption key",
    "failure-group.*": "{actor} {did} a failure group of {consumer}",
    "grant.given": "{actor} gave {subject}",
    "mapping.*": "{actor} {did} a mapping of the group {subject}",
    "pause.kept": "{actor} kept a pause that its database had lost, as {subject}",
    "refusals.counted": "{actor} counted more refusals of {subject} than it listed",
    "replay.found-cancelled": "{actor} found that {subject} had been cancelled",
    REFUSED: "{someone} was refused {subject}",
    "role.changed": "{actor} changed a role of {subject}",
    "skip.passed": "{subject} took effect",
    "team.*": "{actor} {did} the team {subject}",
    "token.*": "{actor} {did} the token “{subject}”",
    "user.*": "{actor} {did} the account {subject}",
    "user.password-reset": "{actor} reset the password of {subject}",
    "user.sign-in-failed": "{someone} failed to sign in as {subject}",
    "user.signed-in": "{actor} signed in",
    "user.signed-out": "{actor} signed out",
    "waiver.asked": "{actor} asked for a waiver in {subject}",
}
_STAGES_OF_BULK_ACTIONS = {
    "started": "{actor} began to {verb} dead letters of {consumer}",
    "cancelled": "{actor} cancelled an action to {verb} dead letters of {consumer}",
}


def exception_of(action: str, details: Mapping[str, Any], is_by_person: bool) -> str:
    """Which of `EXCEPTIONS` an event is, if any. What a timer does is the rule."""
    flagged = (name for flag, name in _EXCEPTIONAL_FLAGS.items() if details.get(flag) is True)
    return next(flagged, _EXCEPTIONAL_ACTIONS.get(action, "")) if is_by_person else ""


def begins_work(action: str) -> bool:
    """Whether a job or a timer may go on with what it asks for."""
    return action in PAUSES or action.endswith((".asked", "-started"))


def sentence(actor: str, action: str, subject: str, consumer: str) -> str:
    thing, _, did = action.partition(".")
    verb, _, stage = did.partition("-")
    pattern = (
        _SENTENCES.get(action)
        or (thing == "dead-letters" and _STAGES_OF_BULK_ACTIONS.get(stage))
        or _SENTENCES.get(f"{thing}.*")
        or _SENTENCES.get(f"*.{did}", "{actor} {did} {subject}")
    )
    if consumer not in subject and thing != "alert":
        pattern = pattern.replace("{subject}”", "{subject}” of {consumer}", 1)
        if "{consumer}" not in pattern:
            pattern = pattern.replace("{subject}", "{subject} of {consumer}")
    text = pattern.format(
        actor=actor or "Towpath",
        someone=actor or "Someone",
        did=did.replace("-", " "),
        verb=verb,
        subject=subject,
        consumer=consumer,
    )
    return f"{text[:1].upper()}{text[1:]}." if pattern.startswith("{subject}") else f"{text}."
