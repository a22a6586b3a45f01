import math

from towpath.definition import Definition
from towpath.review.evidence import Evidence
from towpath.review.rule import (
    Finding,
    ask,
    blocking,
    duration,
    missing,
    passed,
    rule,
    said,
    unchecked,
    warning,
)

_NO_P99 = missing("The handler's p99 is not stated.", "State `handlerP99Ms`.")
_FEW_RECORDS = 1000
_SKEW = 3


def _drain_ms(definition: Definition, p99: float) -> float:
    """Ours stops after the running record. Another client finishes what it has polled."""
    return p99 * (1 if definition.is_managed else definition.batch_size)


@rule(
    "Does a poll's work fit within the poll interval?",
    risk="The member is evicted mid-batch, its commit fails, and the batch comes again for ever.",
    fix="Lower `maxPollRecords`, raise `maxPollIntervalMs`, or use retry topics.",
    field="maxPollRecords",
)
def poll_budget(definition: Definition, _: Evidence) -> Finding:
    if definition.is_managed:
        return passed("The runtime polls on a thread of its own, however long handlers take.")
    if not (definition.max_poll_records and definition.max_poll_interval_ms):
        return missing("The poll settings are not stated.", "State `client`, or both settings.")
    if (p99 := definition.handler_p99_ms) is None:
        return _NO_P99
    policy, records, interval = (
        definition.error_handling,
        definition.batch_size,
        definition.poll_interval_ms,
    )
    attempts = policy.max_attempts if policy.retry_strategy == "blocking" else 1
    worst = records * p99 * attempts
    evidence = (
        f"{records:,} records{said(definition, 'maxPollRecords')} x {p99:,g} ms x {attempts} "
        f"attempts is {duration(worst)}, in an interval of {duration(interval)}."
    )
    return (blocking if worst >= interval else warning if worst * 2 > interval else passed)(
        evidence
    )


@rule(
    "Can running work finish within the shutdown grace?",
    risk="Every deploy kills handlers half way, and repeats their records.",
    fix="Raise `shutdownGraceSeconds`, and the time at which the process is killed.",
    field="shutdownGraceSeconds",
)
def shutdown_grace(definition: Definition, _: Evidence) -> Finding:
    if definition.handler_p99_ms is None:
        return _NO_P99
    drain, grace = (
        _drain_ms(definition, definition.handler_p99_ms),
        definition.shutdown_grace_seconds,
    )
    evidence = f"Draining takes up to {duration(drain)}, in a grace of {duration(grace * 1000)}."
    return (warning if drain >= grace * 1000 * 2 / 3 else passed)(evidence)


@rule(
    "Is the handler as quick as it was said to be?",
    risk="The deadlines that were reviewed no longer hold.",
    fix="Find what slowed it, or propose the real `handlerP99Ms` and a grace that fits.",
    field="handlerP99Ms",
    basis="telemetry",
    shows_drift=True,
)
def measured_latency(definition: Definition, evidence: Evidence) -> Finding:
    if evidence.telemetry.handler_p99_ms is None:
        return unchecked("No handler time has been measured.")
    low, high = evidence.telemetry.handler_p99_ms
    within = f"over {duration(low)}" if math.isinf(high) else f"{duration(low)} to {duration(high)}"
    declared, grace = definition.handler_p99_ms, definition.shutdown_grace_seconds * 1000
    if declared is not None and low >= declared:
        return warning(f"The measured p99 is {within}; {duration(declared)} was declared.")
    if _drain_ms(definition, low) >= grace:
        return warning(f"The measured p99 is {within}: too long for a grace of {duration(grace)}.")
    return passed(f"The measured p99 is {within}.")


@rule(
    "Can what is downstream take the load?",
    risk="Catching up on a backlog overloads the database or service, which makes the lag worse.",
    fix="Lower `concurrency` or `instances`.",
    field="downstreamCapacity",
)
def downstream_capacity(definition: Definition, _: Evidence) -> Finding:
    if definition.effect == "none":
        return passed("Nothing is downstream.")
    if definition.downstream_capacity is None:
        return missing("Its capacity is not stated.", "State `downstreamCapacity` and `instances`.")
    instances, capacity = definition.instances or 1, definition.downstream_capacity
    calls = instances * definition.concurrency
    evidence = (
        f"{instances:,} instances x {definition.concurrency:,} is {calls:,} calls at once, "
        f"where {capacity:,} fit."
    )
    if calls > capacity:
        return blocking(evidence)
    if definition.instances is None:
        return missing("The number of instances is not stated.", "State `instances`.")
    return passed(evidence)


@rule(
    "Are there partitions enough for its members?",
    risk="The members beyond the partition count sit idle, and only add to each rebalance.",
    fix="Run fewer, or add partitions.",
    field="concurrency",
    basis="cluster",
)
def enough_partitions(definition: Definition, evidence: Evidence) -> Finding:
    known = evidence.topics or {}
    partitions = sum(known[topic].partitions for topic in definition.topics if topic in known)
    if not partitions:
        return unchecked("The partition count is not known here.")
    # Our concurrency is within one member. Each thread of another client is a member.
    members = (definition.instances or 1) * (1 if definition.is_managed else definition.concurrency)
    found = warning if members > partitions else passed
    return found(f"Members: {members:,}. Partitions: {partitions:,}.")


@rule(
    "Would it keep up if one partition ran hot?",
    risk="One partition falls behind while the others idle, and more instances do not help.",
    fix="Choose a key that spreads evenly, or run by key with more concurrency.",
    field="ordering.key",
    basis="telemetry",
)
def hot_partition(_: Definition, evidence: Evidence) -> Finding:
    arrivals = (evidence.telemetry.arrivals or {}).items()
    measured = {topic: counts for topic, counts in arrivals if sum(counts) >= _FEW_RECORDS}
    for topic, counts in measured.items():
        others = (sum(counts) - max(counts)) / max(len(counts) - 1, 1)
        if len(counts) > 1 and max(counts) > _SKEW * others:
            share = max(counts) / sum(counts)
            return warning(
                f"One of the {len(counts)} partitions of {topic} gets {share:.0%} of it."
            )
    if measured:
        return passed("Traffic is spread evenly.")
    return ask("Too little traffic has been measured to say.")
