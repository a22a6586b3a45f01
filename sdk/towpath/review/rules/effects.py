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
    unchecked,
    warning,
)

_DAY_MS = 86_400_000


@rule(
    "Is it known what handling a record changes?",
    risk="Nobody can judge what a duplicate, a loss or a replay would cost.",
    fix="State the `effect`: none, database or external.",
    field="effect",
)
def declared_effect(definition: Definition, _: Evidence) -> Finding:
    if definition.effect is None:
        return missing("The effect is not stated.")
    return passed(f"The effect is `{definition.effect}`.")


@rule(
    "Is a second delivery harmless?",
    risk="A crash, a rebalance or a replay delivers records again, and the effect repeats.",
    fix="Use the inbox for a database, or an idempotency key for an outside service.",
    field="idempotency.strategy",
)
def idempotent_effect(definition: Definition, _: Evidence) -> Finding:
    effect, strategy = definition.effect, definition.idempotency.strategy
    if definition.idempotency.has_inbox and strategy in (None, "none"):
        strategy = "inbox"
    if effect == "none":
        return passed("Handling a record changes nothing.")
    if effect == "external" and strategy in ("inbox", "version"):
        return warning(
            f"The `{strategy}` check commits after the outside call, so a crash can repeat it.",
            "Use `idempotency-key`; `processedMessageTable` keeps the inbox beside it.",
        )
    if strategy not in (None, "none"):
        return passed(f"The idempotency strategy is `{strategy}`.")
    if effect is None or (strategy is None and not definition.is_managed):
        return missing("Its idempotency is not stated.", "State `effect` and `idempotency`.")
    return blocking(f"The effect is `{effect}`, with no idempotency.")


@rule(
    "Does an event keep its id when it is sent again?",
    risk="A producer's retry looks like a new event, and is applied twice.",
    fix="Have the producer give each event an id once, and say where in `payload.eventId`.",
    field="payload.eventId",
)
def stable_event_id(definition: Definition, _: Evidence) -> Finding:
    idempotency, payload = definition.idempotency, definition.payload
    if not (idempotency.has_inbox or idempotency.strategy == "idempotency-key"):
        return passed("Its idempotency does not rest on ids.")
    if idempotency.identify_by_origin:
        return warning("An event with no id is known only by its offset.")
    if payload.event_id or payload.format == "cloudevents":
        return passed(f"The id is at {payload.event_id or 'source and id'}.")
    if payload.format == "bytes":
        return warning("The payload is bytes, and no header is named for the id.")
    return missing("Where the id is found is not stated.")


@rule(
    "Does a replayed record take effect in its turn?",
    risk="A replay is dropped without effect, or applied a second time.",
    fix="Park keys behind a gap, and let the inbox remember for as long as records can return.",
    field="ordering.gapPolicy",
)
def safe_replay(definition: Definition, _: Evidence) -> Finding:
    ordering = definition.ordering
    checks_versions = ordering.sequence_field or definition.idempotency.strategy == "version"
    if checks_versions and not definition.is_managed:
        return ask("A version check drops a replayed event as stale, unless later ones waited.")
    if checks_versions and ordering.gap_policy == "continue-and-report":
        return warning("Later events pass a dead letter, so its replay is dropped as stale.")
    if checks_versions:
        return passed("Later events wait behind a dead letter, so its replay comes in turn.")
    if ordering.is_declared:
        return warning(
            "A replayed dead letter comes after later records of its key, and may overlap them.",
            "Name `ordering.sequenceField`, so that later records wait.",
        )
    return passed("No order is declared, so a replay is just another delivery.")


@rule(
    "Does the inbox remember for as long as the topics do?",
    risk="A record that returns after its claim was pruned is applied again.",
    fix="Raise `idempotency.retentionDays`.",
    field="idempotency.retentionDays",
    basis="cluster",
)
def inbox_memory(definition: Definition, evidence: Evidence) -> Finding:
    if not (definition.is_managed and definition.idempotency.has_inbox):
        return passed("Towpath keeps no inbox for it.")
    known = evidence.topics or {}
    kept = {t: ms for t in definition.topics if t in known and (ms := known[t].retention_ms)}
    if not kept:
        return unchecked("The topics' retention is not known here.")
    memory = definition.idempotency.retention_days * _DAY_MS
    for topic, retention in kept.items():
        if retention < 0 or retention > memory:
            long = "ever" if retention < 0 else duration(retention)
            return warning(
                f"It remembers for {duration(memory)}; {topic} keeps records for {long}."
            )
    return passed(f"It remembers for {duration(memory)}, longer than the topics do.")


@rule(
    "Is it known whether order matters, and is it checked?",
    risk="Events of one entity are applied out of order, and the last one does not win.",
    fix="Name `ordering.key`, with a `sequenceField` if there is one; or set `scope: none`.",
    field="ordering.key",
)
def declared_order(definition: Definition, _: Evidence) -> Finding:
    ordering = definition.ordering
    if ordering.scope == "none" and ordering.key:
        return warning(f"{ordering.key} is named as the key, but `scope: none` keeps no order.")
    if ordering.sequence_field:
        return passed(f"Each key's order is checked against {ordering.sequence_field}.")
    if ordering.is_declared:
        return passed(f"Order is kept within each {ordering.effective_scope}.")
    if ordering.scope == "none":
        return passed("It is declared unordered.")
    return missing("No ordering is stated.")


@rule(
    "Do retries keep the declared order?",
    risk="Later records of a key overtake the one that is being retried.",
    fix="Use blocking retries, park keys by a sequence field, or declare the consumer unordered.",
    field="errorHandling.retryStrategy",
)
def ordered_retries(definition: Definition, _: Evidence) -> Finding:
    ordering = definition.ordering
    if not ordering.is_declared:
        return passed("No order is declared.")
    if definition.error_handling.retry_strategy == "blocking":
        return passed("Retries block their key, so nothing overtakes them.")
    if ordering.sequence_field and ordering.gap_policy != "continue-and-report":
        return passed("Failed records move to retry topics, and later ones wait for them.")
    return blocking("Order is declared, and failed records move to retry topics.")


@rule(
    "Is the handler safe to call from several threads at once?",
    risk="Shared state is corrupted now and then, under load only.",
    fix="Keep state in the database or in local variables, or set `concurrency: 1`.",
    field="concurrency",
    basis="person",
)
def thread_safety(definition: Definition, _: Evidence) -> Finding:
    if definition.concurrency > 1:
        return ask(f"Up to {definition.concurrency} calls run at once in a process.")
    if not (definition.is_managed or definition.client):
        return ask("How many threads it runs is not stated.")
    return passed("One call runs at a time.")


@rule(
    "Can it read events that were written with an older schema?",
    risk="A replay or a reset meets old events, and dead-letters or misreads them.",
    fix="Test the handlers on old events, or state `payload.eventVersion` and `minVersion`.",
    field="payload.minVersion",
    basis="person",
)
def old_schemas(definition: Definition, _: Evidence) -> Finding:
    payload = definition.payload
    if definition.is_managed and payload.min_version:
        return passed(
            f"Below version {payload.min_version}, the policy is `{payload.old_versions}`."
        )
    return ask("No oldest version is stated.")
