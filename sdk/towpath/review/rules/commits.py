from towpath.definition import Definition
from towpath.review.evidence import Evidence
from towpath.review.rule import Finding, ask, blocking, missing, passed, rule, said, unchecked
from towpath.runnable import commit_obstacles, other_obstacles

_WHEN = {
    "manual": "in the background, and synchronously on revoke and shutdown",
    "record": "after each record",
    "batch": "after each batch",
    "partition": "after each partition's batch",
    "transactional": "in one Kafka transaction with the output",
    "auto": "on a timer",
}


@rule(
    "Is auto commit off, unless loss is tolerable?",
    risk="A timer commits records that are not yet handled; a crash then loses them.",
    fix="Turn auto commit off, or declare loss tolerable.",
    field="autoCommit",
)
def auto_commit(definition: Definition, _: Evidence) -> Finding:
    how = said(definition, "autoCommit")
    if definition.auto_commit and not definition.loss_tolerable:
        evidence = f"Auto commit is on{how}, and loss is not declared tolerable."
        return blocking(evidence, is_refused=definition.is_managed)
    if definition.auto_commit:
        return passed(f"Auto commit is on{how}, and loss is declared tolerable.")
    if definition.auto_commit is None and not definition.is_managed:
        return missing("Neither the client nor its auto commit is stated.", "State `autoCommit`.")
    return passed(f"Auto commit is off{how}.")


@rule(
    "Is the commit strategy deliberate?",
    risk="The code believes that it decides when offsets move, while a timer moves them.",
    fix="Turn auto commit off, or leave `ackMode` out.",
    field="ackMode",
)
def commit_strategy(definition: Definition, _: Evidence) -> Finding:
    mode = definition.ack_mode
    if definition.auto_commit and mode != "auto":
        # Spring ignores its other modes under auto commit, and refuses to start with a manual one.
        if definition.client == "spring" and mode != "manual":
            return passed("Offsets are committed on a timer; Spring ignores its ack mode then.")
        is_refused = definition.is_managed and mode == "transactional"
        return blocking(
            f"Auto commit is on together with `ackMode: {mode}`.", is_refused=is_refused
        )
    if definition.is_managed:
        return passed(f"Offsets are committed {_WHEN[mode]}.")
    if definition.auto_commit is None:
        return missing("When it commits is not stated.", "State `client`, or `autoCommit`.")
    when = "when its code says so" if mode == "manual" else _WHEN[mode]
    return passed(f"Offsets are committed {when}{said(definition, 'ackMode')}.")


@rule(
    "Is a record acknowledged only after its effect is durable?",
    risk="A crash between the commit and the effect loses the record, and nothing shows it.",
    fix="Commit after the effect. With a worker pool, commit only the lowest unfinished offset.",
    basis="person",
)
def commit_after_effect(definition: Definition, _: Evidence) -> Finding:
    if definition.loss_tolerable:
        return passed("Loss is declared tolerable.")
    if definition.is_managed:
        return passed("The runtime commits only the lowest offset that has not settled.")
    return ask("Only its code shows whether it acknowledges early, or hands work to other threads.")


@rule(
    "Do Kafka transactions go with the rest of the design?",
    risk="After an abort the redelivery is skipped as done, and its output is lost.",
    fix="Use `ackMode: manual`, under which output may repeat but is never lost.",
    field="ackMode",
)
def transactional_commits(definition: Definition, _: Evidence) -> Finding:
    if definition.ack_mode != "transactional":
        return passed("Offsets are not committed in Kafka transactions.")
    if definition.needs_tables or definition.idempotency.strategy == "version":
        evidence = "They are combined with an inbox, a version check or parking."
        return blocking(evidence, is_refused=definition.is_managed)
    return passed("Output and offsets commit together, and nothing skips a record.")


@rule(
    "Can the runtime run it?",
    risk="Instances would refuse this revision.",
    fix="Change the setting that the evidence names.",
)
def runnable(definition: Definition, _: Evidence) -> Finding:
    if not definition.is_managed:
        return passed("It runs elsewhere.")
    if obstacle := next(other_obstacles(definition), None):
        return blocking(obstacle, is_refused=True)
    if any(commit_obstacles(definition)):
        return unchecked("Its commit settings must be fixed first.")
    return passed("Its settings go together.")
