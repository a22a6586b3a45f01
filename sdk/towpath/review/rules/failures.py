from towpath.definition import Definition
from towpath.review.evidence import Evidence
from towpath.review.rule import (
    Finding,
    ask,
    duration,
    missing,
    passed,
    rule,
    said,
    unchecked,
    warning,
)

_WEEK_MS = 7 * 86_400_000
_LONGEST_BLOCK_MS = 600_000
_HEADER_ROOM = 12_000


@rule(
    "Are retries bounded, and only for failures that can pass?",
    risk="One bad record holds its partition, and lag grows for ever.",
    fix="Limit the attempts, and send failures that cannot pass straight to the dead-letter topic.",
    field="errorHandling.maxAttempts",
)
def bounded_retries(definition: Definition, _: Evidence) -> Finding:
    policy = definition.error_handling
    if not definition.is_managed:
        tries = f"{policy.max_attempts} attempts{said(definition, 'errorHandling.maxAttempts')}"
        known = f"It makes {tries}. " if definition.client == "spring" else ""
        return ask(f"{known}Only its code shows which exceptions it retries.")
    evidence = f"{policy.max_attempts} attempts over {duration(policy.waits_ms)}"
    if policy.retry_strategy == "blocking" and policy.waits_ms > _LONGEST_BLOCK_MS:
        return warning(f"{evidence}, blocking all behind it.", "Retry less, or use retry topics.")
    return passed(f"{evidence}. Permanent failures and outages are told apart.")


@rule(
    "Does a record that keeps failing have somewhere to go?",
    risk="Such a record is dropped, or blocks its partition.",
    fix="Name the topic in `errorHandling.dltTopic`.",
    field="errorHandling.dltTopic",
)
def dead_letter_topic(definition: Definition, _: Evidence) -> Finding:
    if topic := definition.dead_letter_topic:
        return passed(f"It goes to {topic}.")
    if definition.client == "spring":
        return missing(
            "No dead-letter topic is named. By default Spring logs the record, and skips it."
        )
    return missing("No dead-letter topic is named.")


@rule(
    "Is a record that cannot be decoded dealt with?",
    risk="It fails before the handler, again and again, and the partition never moves.",
    fix="Dead-letter decoding failures; in Spring, use an ErrorHandlingDeserializer.",
    basis="person",
)
def undecodable_records(definition: Definition, _: Evidence) -> Finding:
    if definition.is_managed:
        return passed("The runtime dead-letters it at once, byte for byte.")
    return ask("Only its code shows what its deserializer does with bad bytes.")


@rule(
    "When one record of a batch fails, is it clear what becomes of the rest?",
    risk="Offsets are committed past a failed record, or good ones are dead-lettered with it.",
    fix="Name the failed record (in Spring, BatchListenerFailedException), or go one by one.",
    field="errorHandling.batchPolicy",
    basis="person",
)
def partial_batches(definition: Definition, _: Evidence) -> Finding:
    if definition.is_managed:
        return passed(f"The batch policy is `{definition.error_handling.batch_policy}`.")
    return ask("Only its code shows whether it handles batches.")


@rule(
    "Does someone own its dead letters, and hear of them?",
    risk="They pile up unread until retention deletes them.",
    fix="Name the team in `owner.team` or `errorHandling.dltOwner`.",
    field="owner.team",
)
def dead_letter_owner(definition: Definition, _: Evidence) -> Finding:
    team = definition.error_handling.dlt_owner or definition.owner.team
    if team is None:
        return missing("No team is named.")
    if not definition.observability.dlt_alert:
        return warning(
            f"{team} owns them, but is not alerted.", "Turn `observability.dltAlert` on."
        )
    return passed(f"{team} is alerted to them, and triages and replays them in Towpath.")


@rule(
    "Can Towpath tell when a replayed record has got through?",
    risk="A canary passes while its records are still being retried, and the rest is sent.",
    fix="Set `replay.retryHorizonSeconds` to the longest that all retries of a record take.",
    field="replay.retryHorizonSeconds",
)
def retry_horizon(definition: Definition, _: Evidence) -> Finding:
    if definition.is_managed:
        return passed("The runtime reports what became of each replayed record.")
    policy, horizon_ms = definition.error_handling, definition.retry_horizon_seconds * 1000
    waits = f"A replay waits {duration(horizon_ms)} for a record to fail again"
    if policy.retry_strategy == "retry-topics" and horizon_ms <= policy.waits_ms:
        return warning(f"{waits}, but its retry topics hold one for {duration(policy.waits_ms)}.")
    return passed(f"{waits}.")


@rule(
    "Does the dead-letter topic keep what it is given?",
    risk="Dead letters are deleted before anyone has read them, or cannot be written at all.",
    fix="Keep them for a week or more, uncompacted, with a size limit above the source's.",
    field="errorHandling.dltTopic",
    basis="cluster",
)
def dead_letter_retention(definition: Definition, evidence: Evidence) -> Finding:
    name = definition.dead_letter_topic
    if name is None or evidence.topics is None:
        return unchecked("There is no topic to look at here.")
    if (topic := evidence.topics.get(name)) is None:
        if definition.is_managed:
            return passed(f"Towpath makes {name} on approval, with room and retention to spare.")
        return warning(f"The cluster does not list {name}.", "Correct the name, or create it.")
    if topic.retention_ms is None or topic.max_message_bytes is None:
        return unchecked(f"The settings of {name} are not known yet.")
    sources = (evidence.topics[t] for t in definition.topics if t in evidence.topics)
    largest = max((source.max_message_bytes or 0 for source in sources), default=0)
    kept = "for ever" if topic.retention_ms < 0 else f"for {duration(topic.retention_ms)}"
    faults = {
        "is compacted, so a key keeps only its last": topic.is_compacted,
        f"keeps records only {kept}": 0 <= topic.retention_ms < _WEEK_MS,
        f"takes {topic.max_message_bytes:,} bytes, too few for a record of {largest:,} and the "
        "failure's headers": topic.max_message_bytes < largest + _HEADER_ROOM,
    }
    if found := [fault for fault, holds in faults.items() if holds]:
        return warning(f"{name} {'; it '.join(found)}.")
    return passed(f"{name} keeps records of up to {topic.max_message_bytes:,} bytes {kept}.")
