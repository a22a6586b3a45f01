import re

from towpath.definition import Definition
from towpath.review.evidence import Evidence
from towpath.review.rule import (
    Finding,
    ask,
    blocking,
    missing,
    passed,
    rule,
    said,
    unchecked,
    warning,
)

_RANDOM = re.compile(
    r"[$#]\{[^}]*(random|uuid|hostname|pod.?name|currentTime|pid\b)", re.IGNORECASE
)
_GENERATED = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LARGE_BACKLOG = 1_000_000
_STORM = 12


@rule(
    "Is the group id stable?",
    risk="Each start is a new group, which reads everything again or skips what it missed.",
    fix="Use one fixed group id.",
    field="groupId",
)
def stable_group(definition: Definition, _: Evidence) -> Finding:
    group = definition.group_id
    if not group:
        return missing("No group id is stated.", "State `groupId`.")
    if _RANDOM.search(group):
        return blocking(f"The group id {group} changes from one start to the next.")
    if _GENERATED.search(group):
        return warning(f"The group id {group} looks generated.")
    return passed(f"The group id is {group}{said(definition, 'groupId')}.")


@rule(
    "Do the topics exist?",
    risk="The consumer has nothing to read.",
    fix="Correct the name, create the topic, or let Towpath describe it.",
    field="topics",
    basis="cluster",
)
def topics_exist(definition: Definition, evidence: Evidence) -> Finding:
    if not definition.topics:
        return missing("No topic is named.", "State `topics`.")
    if evidence.topics is None:
        return unchecked("The cluster's topics are not known here.")
    if absent := [topic for topic in definition.topics if topic not in evidence.topics]:
        return warning(f"The cluster does not list {', '.join(absent)}.")
    sizes = (f"{t} ({evidence.topics[t].partitions} partitions)" for t in definition.topics)
    return passed(f"The cluster has {', '.join(sizes)}.")


@rule(
    "Does the group read only the topics that it declares?",
    risk="Nobody has reviewed that traffic, and its lag raises no alert.",
    fix="Add the topic to the definition, or stop the member that reads it.",
    field="topics",
    basis="cluster",
    shows_drift=True,
)
def declared_topics(definition: Definition, evidence: Evidence) -> Finding:
    if evidence.group is None:
        return unchecked("The group has not been looked at.")
    declared = {*definition.topics, *definition.own_topics}
    if extra := sorted(set(evidence.group.assigned_topics) - declared):
        return warning(f"Its members also read {', '.join(extra)}.")
    return passed("Its members read nothing else.")


@rule(
    "Will a new group start where it should?",
    risk="It works through old records for hours, repeating their effects, or skips them unseen.",
    fix="Check that `autoOffsetReset` is meant, or set the group's offsets before it starts.",
    field="autoOffsetReset",
    basis="cluster",
)
def first_offsets(definition: Definition, evidence: Evidence) -> Finding:
    if evidence.group is None or evidence.topics is None:
        return unchecked("The group's offsets are not known here.")
    new = [t for t in definition.topics if t not in evidence.group.committed_topics]
    if not new:
        return passed("The group has offsets, and goes on from them.")
    if not (definition.is_managed or definition.client):
        return missing("The group has no offsets, and its client is not named.", "State `client`.")
    sizes = [evidence.topics[topic].records for topic in new if topic in evidence.topics]
    if None in sizes:
        return unchecked("The topics' sizes are not known yet.")
    records, reset = sum(filter(None, sizes)), definition.auto_offset_reset
    if reset == "none":
        return warning(
            "The group has no offsets, and `autoOffsetReset` is none: it will not start."
        )
    if reset == "latest":
        skips = records and not definition.loss_tolerable
        return (warning if skips else passed)(f"With `latest` it skips {records:,} records.")
    found = warning if records > _LARGE_BACKLOG else passed
    return found(f"With `earliest` it first reads about {records:,} records.")


@rule(
    "Do heartbeats fit the session timeout?",
    risk="A late heartbeat evicts a healthy instance, and the group rebalances.",
    fix="Use a heartbeat of at most a third of the session timeout.",
    field="heartbeatIntervalMs",
)
def heartbeat(definition: Definition, _: Evidence) -> Finding:
    if definition.rebalancing == "kip-848":
        return passed("Under KIP-848 the broker sets both.")
    if not (definition.is_managed or definition.heartbeat_interval_ms):
        return missing("The heartbeat is not stated.", "State `client`, or both settings.")
    beat, session = definition.heartbeat_ms, definition.session_timeout_ms
    evidence = (
        f"A heartbeat every {beat:,} ms{said(definition, 'heartbeatIntervalMs')}, "
        f"in a session of {session:,} ms{said(definition, 'sessionTimeoutMs')}."
    )
    found = blocking if beat >= session else warning if beat * 3 > session else passed
    return found(evidence, f"Use a heartbeat of {session // 3:,} ms or less.")


@rule(
    "Is it safe when a partition moves to another instance?",
    risk="Finished work is repeated, or state that was kept for the partition goes stale.",
    fix="Commit and flush in a rebalance listener, and load state when a partition is assigned.",
    basis="person",
)
def safe_rebalance(definition: Definition, _: Evidence) -> Finding:
    if definition.is_managed:
        return passed("The runtime drains and commits on revoke, and discards on loss.")
    return ask("Only its code shows whether it keeps offsets or state for each partition.")


@rule(
    "Is the group steady?",
    risk="Each rebalance stops partitions for a while, and repeats unfinished work.",
    fix="Look for restarts, and for handlers that outlast the poll interval.",
    basis="telemetry",
)
def steady_group(_: Definition, evidence: Evidence) -> Finding:
    rebalances = evidence.telemetry.rebalances
    if rebalances is None:
        return unchecked("No rebalances have been measured.")
    return (warning if rebalances > _STORM else passed)(
        f"Rebalances in the last hour: {rebalances}."
    )
