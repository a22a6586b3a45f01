from towpath.definition import Definition
from towpath.review.evidence import Evidence
from towpath.review.rule import Finding, ask, duration, missing, passed, rule, unchecked, warning

_HOUR_MS = 3_600_000


@rule(
    "Are the settings that were assumed really in force?",
    risk="Code can override a file, so the review may have judged settings that are not in use.",
    fix="Check each against the code, then confirm it or state the real value.",
    field="assumed",
)
def confirmed_settings(definition: Definition, _: Evidence) -> Finding:
    if definition.assumed:
        return missing(f"Taken from defaults: {', '.join(definition.assumed)}.")
    return passed("Nothing is assumed.")


@rule(
    "Will on-call know whom to ask, and what to do?",
    risk="At night, nobody knows whether this lag matters or how to clear it.",
    fix="State `owner.team` and `owner.runbook`.",
    field="owner.runbook",
)
def runbook(definition: Definition, _: Evidence) -> Finding:
    owner = definition.owner
    if not (owner.team and owner.runbook):
        return missing(f"No {'runbook' if owner.team else 'team'} is named.")
    return passed(f"{owner.team} owns it, and has a runbook.")


@rule(
    "Will its team hear of lag and of rebalance storms?",
    risk="Users notice stale data before the team does.",
    fix="Keep `observability.lagAlertSeconds` within an hour, and `rebalanceAlert` on.",
    field="observability.lagAlertSeconds",
)
def alerts(definition: Definition, _: Evidence) -> Finding:
    lag = definition.observability.lag_alert_seconds * 1000
    if not definition.observability.rebalance_alert:
        return warning("The rebalance alert is off.")
    evidence = f"Lag is measured for each partition, and counts as late after {duration(lag)}."
    return (warning if lag > _HOUR_MS else passed)(evidence)


@rule(
    "Does every instance run the approved revision?",
    risk="What runs is not what was reviewed.",
    fix="See on the consumer's page why they refuse it, or restart them.",
    basis="telemetry",
    shows_drift=True,
)
def current_revision(_: Definition, evidence: Evidence) -> Finding:
    outdated = evidence.telemetry.outdated_instances
    if outdated is None:
        return unchecked("No instance has reported.")
    if outdated:
        return warning(f"On an older revision: {', '.join(sorted(outdated)[:5])}.")
    return passed("They all do.")


@rule(
    "Does it finish and commit its work when it is stopped, in a test too?",
    risk="Each deploy repeats records, or leaves the group waiting for a session to time out.",
    fix="On SIGTERM, stop polling, finish, commit and close; and test it.",
    basis="person",
)
def graceful_shutdown(definition: Definition, _: Evidence) -> Finding:
    if definition.is_managed:
        return passed("The runtime drains, commits and leaves the group.")
    return ask("Only its code shows what it does on SIGTERM.")


@rule(
    "Are payloads kept out of its logs?",
    risk="Personal data and secrets spread to everyone who can read logs.",
    fix="Log coordinates and exception types, not values or messages.",
    basis="person",
)
def private_logs(definition: Definition, _: Evidence) -> Finding:
    ours = "The runtime logs none. " if definition.is_managed else ""
    return ask(f"{ours}Only the handlers' code shows what they log.")


@rule(
    "Is the business logic tested apart from Kafka, with duplicates too?",
    risk="A repeated effect is first seen in production.",
    fix="Keep the listener thin, and test a second delivery of each kind of event.",
    basis="person",
)
def tested_duplicates(definition: Definition, _: Evidence) -> Finding:
    how = " `towpath.testing.assert_crash_safe` does this." if definition.is_managed else ""
    return ask(f"Only its tests show it.{how}")


@rule(
    "Has it been tested against a real broker?",
    risk="Mocks hide mistakes in serialization, headers and settings.",
    fix="Run it against Kafka in a test, or on a staging cluster.",
    basis="person",
)
def tested_on_kafka(_: Definition, __: Evidence) -> Finding:
    return ask("Only its tests show it.")
