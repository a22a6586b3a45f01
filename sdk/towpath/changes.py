"""What differs between two definitions, and which of it deserves a second look."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from towpath.definition import Definition

_RISKS = {
    "groupId": "A new group has no offsets: it reads everything again, or skips to the end.",
    "topics": "A new topic is read from where the offset reset says; a dropped one is left unread.",
    "autoOffsetReset": "It decides whether a group with no offsets rereads or skips.",
    "autoCommit": "With auto commit, a crash loses records.",
    "lossTolerable": "It lets records be lost without a word.",
    "mode": "It changes who runs the consumer, and whether Towpath can pause it.",
    "rebalancing": "Members that rebalance in different ways cannot share a group.",
    "idempotency.strategy": "What the old strategy remembers no longer stops a duplicate.",
    "idempotency.processedMessageTable": "The inbox remembers only what it saw while it was on.",
    "payload.eventId": "Events get new ids, so the inbox takes earlier ones for new.",
    "ordering.sequenceField": "Keys keep their old positions, and parked records rely on them.",
    "errorHandling.retryStrategy": "Records on a retry topic that is no longer read stay there.",
    "errorHandling.dltTopic": "Those who triage this consumer will see what that topic holds.",
    "replay.topic": "Those who replay its dead letters will write to that topic.",
    "replay.allowRepair": "With it, a replay can carry payloads that no producer wrote.",
    "replay.retryHorizonSeconds": "If it is too short, a canary passes before it has failed.",
    "owner.team": "Another team will be paged, and will see the payloads of its dead letters.",
}


class Change(NamedTuple):
    path: str
    before: Any
    after: Any
    risk: str = ""


def flatten(data: Mapping[str, Any]) -> dict[str, Any]:
    """Nested settings by their dotted paths."""
    flat: dict[str, Any] = {}
    for key, value in data.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{path}": inner for path, inner in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for path, value in flat.items():
        section, dot, key = path.partition(".")
        if dot:
            data.setdefault(section, {})[key] = value
        else:
            data[path] = value
    return data


def changes_between(before: Definition, after: Definition) -> list[Change]:
    """The risky ones first."""
    old, new = flatten(before.as_data()), flatten(after.as_data())
    risks = dict(_RISKS)
    if set(before.mask) - set(after.mask):
        risks["mask"] = "A field that was hidden will be shown."
    if before.show_only and (not after.show_only or set(after.show_only) - set(before.show_only)):
        risks["showOnly"] = "A field that was hidden will be shown."
    if lost := set(before.retry_topics) - set(after.retry_topics):
        stranded = f"Records on {', '.join(sorted(lost))} will no longer be read."
        risks |= {path: stranded for path in new if "backoff" in path.lower() or "Attempts" in path}
    changes = [
        Change(path, old.get(path), new.get(path), risks.get(path, ""))
        for path in new | old
        if old.get(path) != new.get(path)
    ]
    return sorted(changes, key=lambda change: not change.risk)
