"""Where each setting stands on the page, what it is called there, and when it applies."""

from towpath.definition import Definition

SECTIONS = {
    "What it reads": {
        "name": "Name",
        "cluster": "Cluster",
        "mode": "Mode",
        "client": "Client",
        "profile": "Profile",
        "topics": "Topics",
        "groupId": "Group id",
        "description": "Description",
    },
    "Who owns it": {"owner.team": "Team", "owner.contact": "Contact", "owner.runbook": "Runbook"},
    "Effect and commits": {
        "effect": "Effect",
        "idempotency.strategy": "Idempotency",
        "ackMode": "Commit strategy",
        "autoOffsetReset": "First offset",
        "lossTolerable": "Loss is tolerable",
    },
    "Order and failures": {
        "ordering.key": "Ordered by key",
        "ordering.sequenceField": "Sequence field",
        "ordering.gapPolicy": "Gap policy",
        "errorHandling.retryStrategy": "Retry strategy",
        "errorHandling.maxAttempts": "Attempts",
        "errorHandling.backoffMs": "First wait (ms)",
        "errorHandling.dltTopic": "Dead-letter topic",
    },
    "Load": {
        "handlerP99Ms": "Handler p99 (ms)",
        "concurrency": "Concurrency",
        "instances": "Instances",
        "downstreamCapacity": "Downstream capacity",
    },
}
FOLDED_SECTIONS = {
    "Payload and privacy": {
        "payload.format": "Format",
        "mask": "Masked fields",
        "showOnly": "Show only these fields",
        "purgeAfterDays": "Purge after (days)",
        "payload.eventId": "Event id",
        "payload.eventType": "Event type",
        "payload.tombstones": "Tombstones",
        "payload.unknownTypes": "Unknown types",
        "payload.eventVersion": "Event version",
        "payload.minVersion": "Oldest version",
        "payload.oldVersions": "Older versions",
    },
    "Inbox and parking": {
        "idempotency.processedMessageTable": "Add the inbox",
        "idempotency.identifyByOrigin": "Identify by origin",
        "idempotency.retentionDays": "Inbox memory (days)",
        "ordering.scope": "One at a time",
        "ordering.firstSequence": "First sequence number",
        "ordering.maxParked": "Most parked records",
    },
    "Retries and outages": {
        "errorHandling.backoffMultiplier": "Backoff multiplier",
        "errorHandling.maxBackoffMs": "Longest wait (ms)",
        "errorHandling.batchPolicy": "Batch policy",
        "errorHandling.outageLimitSeconds": "Outage limit (seconds)",
        "errorHandling.dltOwner": "Dead letters go to",
    },
    "Replays": {
        "replay.allowRepair": "Allow repairs",
        "replay.topic": "Replay topic",
        "replay.retryHorizonSeconds": "Retry horizon (seconds)",
    },
    "Polls and fetches": {
        "maxPollRecords": "Largest batch",
        "maxPollIntervalMs": "Poll interval (ms)",
        "fetchMinBytes": "Least fetch (bytes)",
        "fetchMaxWaitMs": "Fetch wait (ms)",
        "isolationLevel": "Isolation level",
    },
    "Membership": {
        "rebalancing": "Rebalancing",
        "shutdownGraceSeconds": "Shutdown grace (seconds)",
        "sessionTimeoutMs": "Session timeout (ms)",
        "heartbeatIntervalMs": "Heartbeat (ms)",
        "staticMembership": "Static membership",
    },
    "Limits and alerts": {
        "limits.inFlightRecords": "Records in flight",
        "limits.inFlightBytes": "Bytes in flight",
        "limits.recordsPerSecond": "Records a second",
        "limits.stuckAfterSeconds": "Stuck after (seconds)",
        "observability.lagAlertSeconds": "Behind after (seconds)",
        "maxPauseMinutes": "Longest pause (minutes)",
        "observability.dltAlert": "Alert on dead letters",
        "observability.rebalanceAlert": "Alert on rebalance storms",
    },
}
LABELS = {
    path: label
    for section in (SECTIONS | FOLDED_SECTIONS).values()
    for path, label in section.items()
}


def control_of(path: str) -> str:
    """The field that sets a path."""
    return "ackMode" if path == "autoCommit" else path


def irrelevant(definition: Definition) -> set[str]:
    """The settings that make no difference, given the others."""
    is_managed, idempotency = definition.is_managed, definition.idempotency
    has_effect = definition.effect != "none"
    has_sequence = bool(definition.ordering.sequence_field)
    is_ordered = definition.ordering.is_declared or idempotency.strategy == "version"
    retries = definition.error_handling.max_attempts > 1
    applies = {
        ("client", "replay.topic", "replay.retryHorizonSeconds"): not is_managed,
        ("profile",): not definition.client,
        ("idempotency.strategy", "idempotency.processedMessageTable"): has_effect,
        ("downstreamCapacity",): has_effect,
        ("idempotency.retentionDays",): idempotency.has_inbox,
        ("idempotency.identifyByOrigin",): idempotency.has_inbox and is_managed,
        ("ordering.sequenceField",): is_ordered,
        ("ordering.gapPolicy",): has_sequence,
        ("ordering.firstSequence", "ordering.maxParked"): has_sequence and is_managed,
        ("errorHandling.backoffMs", "errorHandling.maxBackoffMs"): retries,
        ("errorHandling.retryStrategy", "errorHandling.backoffMultiplier"): retries,
        ("payload.minVersion",): bool(definition.payload.event_version),
        ("payload.oldVersions",): bool(definition.payload.min_version),
        ("sessionTimeoutMs", "heartbeatIntervalMs"): definition.rebalancing != "kip-848",
        ("errorHandling.outageLimitSeconds", "limits.stuckAfterSeconds"): is_managed,
        ("limits.inFlightRecords", "limits.inFlightBytes", "limits.recordsPerSecond"): is_managed,
    }
    return {path for paths, does in applies.items() if not does for path in paths}
