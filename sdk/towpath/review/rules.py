"""The rules. Each asks one question, and answers it from the definition and the evidence."""

import re
from collections.abc import Callable
from typing import NamedTuple

from towpath.definition import Definition
from towpath.review.items import Evidence, Item, Review, Status


class Answer(NamedTuple):
    status: Status
    evidence: str
    risk: str = ""
    fix: str = ""


Check = Callable[[Definition, Evidence], Answer]
_RULES: dict[str, tuple[str, Check]] = {}


def review(definition: Definition, evidence: Evidence | None = None) -> Review:
    items = [
        Item(rule, question, *check(definition, evidence or Evidence()))
        for rule, (question, check) in _RULES.items()
    ]
    return Review(tuple(sorted(items, key=lambda item: list(Status).index(item.status))))


def asks(question: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        _RULES[check.__name__.replace("_", "-")] = (question, check)
        return check

    return register


@asks("Is the group id stable?")
def stable_group(definition: Definition, _: Evidence) -> Answer:
    if re.search(r"[$#]\{[^}]*(random|uuid)", definition.group_id, re.IGNORECASE):
        return Answer(
            Status.BLOCKING,
            f"The group id {definition.group_id} changes with every start.",
            "Each start is a new group, which reads everything again or skips what it missed.",
            "Use one fixed group id.",
        )
    return Answer(Status.PASSED, f"The group id is {definition.group_id}.")


@asks("Are offsets committed only after the effect?")
def commit_after_effect(definition: Definition, _: Evidence) -> Answer:
    if definition.auto_commit and not definition.loss_tolerable:
        return Answer(
            Status.BLOCKING,
            "Auto commit is on, and loss is not declared tolerable.",
            "A timer commits records that are not yet handled; a crash then loses them.",
            "Turn auto commit off, or declare loss tolerable.",
        )
    if definition.auto_commit:
        return Answer(Status.PASSED, "Auto commit is on, and loss is declared tolerable.")
    if definition.auto_commit is None and not definition.is_managed:
        return Answer(
            Status.WAITING,
            "The definition does not say whether the client commits automatically.",
            "Most clients do unless told not to, and lose records in a crash.",
            "State `autoCommit`.",
        )
    return Answer(Status.PASSED, "Auto commit is off: offsets follow the handler.")


@asks("Is a second delivery harmless?")
def idempotent_effect(definition: Definition, _: Evidence) -> Answer:
    risk = "A crash, a rebalance or a replay delivers records again, and the effect repeats."
    strategy = "inbox" if definition.idempotency.has_inbox else definition.idempotency.strategy
    if definition.effect == "none":
        return Answer(Status.PASSED, "Handling a record changes nothing.")
    if strategy not in (None, "none"):
        return Answer(Status.PASSED, f"The idempotency strategy is `{strategy}`.")
    if definition.effect is None:
        return Answer(Status.WAITING, "The effect is not stated.", risk, "State the `effect`.")
    return Answer(
        Status.BLOCKING,
        f"The effect is `{definition.effect}`, with no idempotency.",
        risk,
        "Use the inbox for a database, or an idempotency key for an outside service.",
    )


@asks("Does the commit strategy fit the idempotency?")
def transactional_commits(definition: Definition, _: Evidence) -> Answer:
    if definition.ack_mode != "transactional":
        return Answer(Status.PASSED, "Offsets are not committed in Kafka transactions.")
    if definition.needs_tables or definition.idempotency.strategy == "version":
        return Answer(
            Status.BLOCKING,
            "Offsets commit in Kafka transactions, beside an inbox, a version check or parking.",
            "After an abort the redelivery is skipped as done, and its output is lost.",
            "Use `ackMode: manual`, under which output may repeat but is never lost.",
        )
    return Answer(Status.PASSED, "Output and offsets commit together, and nothing skips a record.")


@asks("Do retries keep the declared order?")
def ordered_retries(definition: Definition, _: Evidence) -> Answer:
    if not definition.ordering.is_declared:
        return Answer(Status.PASSED, "No order is declared.")
    if definition.error_handling.retry_strategy == "retry-topics":
        return Answer(
            Status.BLOCKING,
            "Order is declared, and failed records move to retry topics.",
            "Later records of a key overtake the one that is being retried.",
            "Use blocking retries, or declare the consumer unordered.",
        )
    return Answer(Status.PASSED, "Retries block their key, so nothing overtakes them.")


@asks("Does a record that keeps failing have somewhere to go?")
def dead_letter_topic(definition: Definition, _: Evidence) -> Answer:
    if topic := definition.dead_letter_topic:
        attempts = definition.error_handling.max_attempts
        return Answer(Status.PASSED, f"It goes to {topic}; the limit of attempts is {attempts}.")
    return Answer(
        Status.WAITING,
        "No dead-letter topic is named.",
        "Such a record is dropped, or blocks its partition.",
        "Name the topic in `errorHandling.dltTopic`.",
    )


@asks("Does someone own the consumer and its dead letters?")
def owned(definition: Definition, _: Evidence) -> Answer:
    if team := definition.owner.team:
        triage = definition.error_handling.dlt_owner or team
        return Answer(Status.PASSED, f"{team} owns it, and {triage} triages its dead letters.")
    return Answer(
        Status.WAITING,
        "No team is named.",
        "Nobody is told when it fails, and its dead letters pile up unread.",
        "Name the team in `owner.team`.",
    )


@asks("Do heartbeats fit the session timeout?")
def heartbeat(definition: Definition, _: Evidence) -> Answer:
    if definition.rebalancing == "kip-848":
        return Answer(Status.PASSED, "Under KIP-848 the broker sets both.")
    beat, session = definition.heartbeat_ms, definition.session_timeout_ms
    evidence = f"A heartbeat every {beat:,} ms, in a session of {session:,} ms."
    fix = f"Use a heartbeat of {session // 3:,} ms or less."
    if beat >= session:
        return Answer(Status.BLOCKING, evidence, "Every instance is evicted while healthy.", fix)
    if beat * 3 > session:
        return Answer(Status.WARNING, evidence, "One late heartbeat causes a rebalance.", fix)
    return Answer(Status.PASSED, evidence)


@asks("Do the topics exist?")
def topics_exist(definition: Definition, evidence: Evidence) -> Answer:
    if evidence.partitions is None:
        return Answer(Status.NOT_CHECKED, "The cluster's topics are not known here.")
    if missing := [topic for topic in definition.topics if topic not in evidence.partitions]:
        return Answer(
            Status.WARNING,
            f"The cluster does not list {', '.join(missing)}.",
            "The consumer has nothing to read.",
            "Correct the name, create the topic, or let Towpath describe it.",
        )
    sizes = (f"{topic} ({evidence.partitions[topic]} partitions)" for topic in definition.topics)
    return Answer(Status.PASSED, f"The cluster has {', '.join(sizes)}.")
