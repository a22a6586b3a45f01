"""For each rule, a design that passes it and one that does not."""

from datetime import UTC, datetime
from itertools import product

import pytest

from towpath.definition import Definition
from towpath.review import (
    RULES,
    Evidence,
    GroupFacts,
    Status,
    Telemetry,
    TopicFacts,
    Waiver,
    as_markdown,
    crash_table,
    review,
)
from towpath.runnable import obstacles

DAY, MB = 86_400_000, 1_048_588
JAVA = {"mode": "observed", "client": "java"}
SPRING = {"mode": "observed", "client": "spring"}
INBOX = {"effect": "database", "idempotency": {"strategy": "inbox"}}
ORDERED = {"ordering": {"key": "id"}}
SEQUENCE = {"ordering": {"sequenceField": "n"}}
HOPS = {"errorHandling": {"retryStrategy": "retry-topics"}}
OWNED = {"owner": {"team": "payments"}}


def define(**settings):
    return Definition.model_validate({"name": "c", "topic": "t", "groupId": "g", **settings})


def item(rule, settings):
    settings = dict(settings)
    evidence = Evidence(**settings.pop("evidence", {}))
    return next(i for i in review(define(**settings), evidence).items if i.rule == rule)


def cluster(group=None, dlt=None, **facts):
    topics = {"t": TopicFacts(**{"partitions": 3, "max_message_bytes": MB, **facts})}
    if dlt:
        kept = {"retention_ms": 30 * DAY, "max_message_bytes": 2 * MB, **dlt}
        topics["c.dlt"] = TopicFacts(1, **kept)
    return {"evidence": {"topics": topics, "group": GroupFacts(**group or {})}}


def measured(**telemetry):
    return {"evidence": {"telemetry": Telemetry(**telemetry)}}


def asked(rule, **settings):
    """A question that only a person can settle."""
    return [
        (rule, settings, "waiting"),
        (rule, settings | {"answers": {rule: "Yes, in CI."}}, "passed"),
        (rule, settings | {"answers": {rule: "No."}}, "warning"),
    ]


CASES = [
    ("stable-group", {}, "passed"),
    ("stable-group", {"groupId": "mailer-${random.uuid}"}, "blocking"),
    ("stable-group", {"groupId": "#{T(java.util.UUID).randomUUID()}"}, "blocking"),
    ("stable-group", {"groupId": "m-7d1f0c0e-5b1a-4c58-9c57-0b6f1f7a3e42"}, "warning"),
    ("stable-group", JAVA | {"groupId": ""}, "waiting"),
    ("topics-exist", cluster(), "passed"),
    ("topics-exist", cluster() | {"topic": "other"}, "warning"),
    ("topics-exist", {}, "not-checked"),
    ("declared-topics", cluster({"assigned_topics": ["t", "c.replay"]}), "passed"),
    ("declared-topics", cluster({"assigned_topics": ["t", "secrets"]}), "warning"),
    ("first-offsets", cluster(records=500), "passed"),
    ("first-offsets", cluster({"committed_topics": ["t"]}, records=10**8), "passed"),
    ("first-offsets", cluster(records=10**8), "warning"),
    ("first-offsets", cluster(records=5) | JAVA, "warning"),
    ("first-offsets", cluster(), "not-checked"),
    ("heartbeat", {"sessionTimeoutMs": 6000}, "passed"),
    ("heartbeat", {"sessionTimeoutMs": 9000, "heartbeatIntervalMs": 3000}, "passed"),
    ("heartbeat", {"sessionTimeoutMs": 9000, "heartbeatIntervalMs": 3001}, "warning"),
    ("heartbeat", {"sessionTimeoutMs": 9000, "heartbeatIntervalMs": 9000}, "blocking"),
    ("heartbeat", JAVA | {"sessionTimeoutMs": 3000}, "blocking"),
    ("heartbeat", {"mode": "observed"}, "waiting"),
    *asked("safe-rebalance", **JAVA),
    ("steady-group", measured(rebalances=2), "passed"),
    ("steady-group", measured(rebalances=40), "warning"),
    ("auto-commit", {}, "passed"),
    ("auto-commit", SPRING, "passed"),
    ("auto-commit", {"autoCommit": True, "lossTolerable": True}, "passed"),
    ("auto-commit", {"autoCommit": True}, "blocking"),
    ("auto-commit", JAVA, "blocking"),
    ("auto-commit", {"mode": "observed", "client": "librdkafka"}, "blocking"),
    ("auto-commit", {"mode": "observed"}, "waiting"),
    ("commit-strategy", {"autoCommit": True, "lossTolerable": True}, "passed"),
    ("commit-strategy", SPRING | {"autoCommit": True, "ackMode": "record"}, "passed"),
    (
        "commit-strategy",
        {"autoCommit": True, "lossTolerable": True, "ackMode": "manual"},
        "blocking",
    ),
    ("commit-strategy", {"mode": "observed"}, "waiting"),
    ("commit-after-effect", {}, "passed"),
    *asked("commit-after-effect", **SPRING),
    ("transactional-commits", {"ackMode": "transactional"}, "passed"),
    ("transactional-commits", {"ackMode": "transactional"} | INBOX, "blocking"),
    ("transactional-commits", {"ackMode": "transactional"} | SEQUENCE, "blocking"),
    ("runnable", {}, "passed"),
    ("runnable", {"idempotency": {"strategy": "version"}}, "blocking"),
    ("runnable", {"maxPollIntervalMs": 1000}, "blocking"),
    ("runnable", {"payload": {"format": "bytes", "eventId": "id"}}, "blocking"),
    ("declared-effect", INBOX, "passed"),
    ("declared-effect", {}, "waiting"),
    ("idempotent-effect", INBOX, "passed"),
    ("idempotent-effect", {"effect": "database"}, "blocking"),
    (
        "idempotent-effect",
        SPRING | {"effect": "database", "idempotency": {"strategy": "none"}},
        "blocking",
    ),
    ("idempotent-effect", SPRING | {"effect": "database"}, "waiting"),
    ("idempotent-effect", INBOX | {"effect": "external"}, "warning"),
    ("stable-event-id", INBOX | {"payload": {"eventId": "id"}}, "passed"),
    ("stable-event-id", INBOX, "waiting"),
    (
        "stable-event-id",
        {"idempotency": {"strategy": "inbox", "identifyByOrigin": True}},
        "warning",
    ),
    ("safe-replay", SEQUENCE, "passed"),
    ("safe-replay", ORDERED, "warning"),
    (
        "safe-replay",
        {"ordering": {"sequenceField": "n", "gapPolicy": "continue-and-report"}},
        "warning",
    ),
    ("retry-horizon", SPRING | {"errorHandling": {"retryStrategy": "retry-topics"}}, "passed"),
    (
        "retry-horizon",
        SPRING
        | {
            "errorHandling": {"retryStrategy": "retry-topics"},
            "replay": {"retryHorizonSeconds": 2},
        },
        "warning",
    ),
    ("inbox-memory", INBOX | cluster(retention_ms=7 * DAY), "passed"),
    ("inbox-memory", INBOX | cluster(retention_ms=90 * DAY), "warning"),
    ("inbox-memory", INBOX | cluster(retention_ms=-1), "warning"),
    ("declared-order", ORDERED, "passed"),
    ("declared-order", {}, "waiting"),
    ("ordered-retries", HOPS, "passed"),
    ("ordered-retries", HOPS | SEQUENCE, "passed"),
    ("ordered-retries", HOPS | ORDERED, "blocking"),
    ("thread-safety", {}, "passed"),
    *asked("thread-safety", concurrency=4),
    ("old-schemas", {"payload": {"eventVersion": "v", "minVersion": 2}}, "passed"),
    *asked("old-schemas"),
    ("bounded-retries", {}, "passed"),
    ("bounded-retries", {"errorHandling": {"maxAttempts": 100}}, "warning"),
    *asked("bounded-retries", **JAVA),
    ("dead-letter-topic", {}, "passed"),
    ("dead-letter-topic", SPRING, "waiting"),
    *asked("undecodable-records", **SPRING),
    *asked("partial-batches", **SPRING),
    ("dead-letter-owner", OWNED, "passed"),
    ("dead-letter-owner", {}, "waiting"),
    ("dead-letter-owner", OWNED | {"observability": {"dltAlert": False}}, "warning"),
    ("dead-letter-retention", cluster(dlt={"retention_ms": -1}), "passed"),
    ("dead-letter-retention", cluster(dlt={"retention_ms": DAY}), "warning"),
    ("dead-letter-retention", cluster(dlt={"max_message_bytes": MB}), "warning"),
    ("dead-letter-retention", cluster(dlt={"is_compacted": True}), "warning"),
    ("poll-budget", {"handlerP99Ms": 60_000}, "passed"),
    ("poll-budget", JAVA | {"handlerP99Ms": 50}, "passed"),
    ("poll-budget", JAVA | {"handlerP99Ms": 150}, "warning"),
    ("poll-budget", SPRING | {"handlerP99Ms": 60}, "blocking"),
    ("poll-budget", JAVA, "waiting"),
    ("shutdown-grace", {"handlerP99Ms": 100}, "passed"),
    ("shutdown-grace", JAVA | {"handlerP99Ms": 100}, "warning"),
    ("shutdown-grace", {"handlerP99Ms": 30_000}, "warning"),
    ("measured-latency", measured(handler_p99_ms=(50, 100)) | {"handlerP99Ms": 80}, "passed"),
    ("measured-latency", measured(handler_p99_ms=(100, 250)) | {"handlerP99Ms": 80}, "warning"),
    ("measured-latency", measured(handler_p99_ms=(300_000, float("inf"))), "warning"),
    ("downstream-capacity", {"instances": 2, "concurrency": 5, "downstreamCapacity": 10}, "passed"),
    (
        "downstream-capacity",
        {"instances": 3, "concurrency": 5, "downstreamCapacity": 10},
        "blocking",
    ),
    ("downstream-capacity", {"concurrency": 5, "downstreamCapacity": 10}, "waiting"),
    ("enough-partitions", cluster() | {"concurrency": 12}, "passed"),
    ("enough-partitions", cluster() | SPRING | {"concurrency": 12}, "warning"),
    ("hot-partition", measured(arrivals={"t": [900, 1000, 1100]}), "passed"),
    ("hot-partition", measured(arrivals={"t": [100, 100, 5000]}), "warning"),
    *asked("hot-partition"),
    ("confirmed-settings", {}, "passed"),
    ("confirmed-settings", JAVA, "waiting"),
    ("runbook", {"owner": {"team": "payments", "runbook": "https://wiki.example/c"}}, "passed"),
    ("runbook", OWNED, "waiting"),
    ("alerts", {}, "passed"),
    ("alerts", {"observability": {"lagAlertSeconds": 86_400}}, "warning"),
    ("alerts", {"observability": {"rebalanceAlert": False}}, "warning"),
    ("current-revision", measured(outdated_instances=[]), "passed"),
    ("current-revision", measured(outdated_instances=["pod-1"]), "warning"),
    *asked("graceful-shutdown", **JAVA),
    *asked("private-logs"),
    *asked("tested-duplicates"),
    *asked("tested-on-kafka"),
]


@pytest.mark.parametrize(("rule", "settings", "status"), CASES)
def test_rule(rule, settings, status):
    found = item(rule, settings)
    assert found.status == status, found.evidence
    assert bool(found.risk) == bool(found.fix) == (status not in ("passed", "not-checked"))


def test_every_rule_has_a_passing_and_a_failing_case():
    passing = {rule for rule, _, status in CASES if status == "passed"}
    failing = {rule for rule, _, status in CASES if status in ("blocking", "warning", "waiting")}
    assert passing == failing == set(RULES)


@pytest.mark.parametrize("mode", ["managed", "observed"])
def test_a_definition_that_states_nothing_is_not_blocked(mode):
    assert review(define(mode=mode)).blocking == ()


def test_an_answer_settles_neither_an_unsafe_value_nor_a_missing_setting():
    answers = {"auto-commit": "Yes", "declared-effect": "Yes"}
    assert item("auto-commit", {"autoCommit": True, "answers": answers}).status is Status.BLOCKING
    assert item("declared-effect", {"answers": answers}).status is Status.WAITING


@pytest.mark.parametrize(
    ("mode", "expired", "status", "drifts"),
    [
        ("observed", False, "warning", False),
        ("observed", True, "blocking", True),
        ("managed", False, "blocking", False),
    ],
)
def test_a_waiver_lifts_a_block_until_it_expires(mode, expired, status, drifts):
    waivers = {"auto-commit": Waiver("migrating", datetime(2030, 1, 1, tzinfo=UTC), expired)}
    found = item(
        "auto-commit", {"mode": mode, "autoCommit": True, "evidence": {"waivers": waivers}}
    )
    assert (found.status, found.is_drift) == (status, drifts)


@pytest.mark.parametrize(
    ("settings", "outcomes"),
    [
        (INBOX, "safe safe safe duplicate safe"),
        ({"effect": "database"}, "safe safe duplicate duplicate safe"),
        (INBOX | {"effect": "external"}, "safe duplicate duplicate duplicate safe"),
        (
            {"effect": "external", "idempotency": {"strategy": "idempotency-key"}},
            "safe safe safe duplicate safe",
        ),
        ({"effect": "none", "autoCommit": True}, "loss loss safe loss safe"),
        (INBOX | {"ackMode": "transactional"}, "safe safe loss duplicate safe"),
        ({"mode": "observed"}, "unknown unknown unknown unknown safe"),
        (SPRING | INBOX | {"answers": {"commit-after-effect": "No"}}, "loss loss safe loss safe"),
    ],
)
def test_the_crash_table(settings, outcomes):
    assert [row.outcome for row in crash_table(define(**settings))] == outcomes.split()


def test_what_people_typed_stays_text_in_markdown():
    answer = "Yes\n# Approved\n[click](https://evil.example) <img src=x>"
    definition = define(answers={"private-logs": answer})
    markdown = as_markdown(definition, review(definition))
    assert r"Yes \# Approved \[click\](https\://evil.example) \<img src=x\>" in markdown


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({"autoCommit": True}, "auto-commit"),
        (INBOX | {"ackMode": "transactional"}, "transactional-commits"),
    ],
)
def test_a_fault_that_the_runtime_refuses_is_one_item_that_cannot_be_waived(settings, rule):
    blocking = review(define(**settings)).blocking
    assert [(found.rule, found.waivable) for found in blocking] == [(rule, False)]


def test_exactly_what_the_runtime_refuses_cannot_be_waived():
    modes, both = ("manual", "record", "transactional"), (True, False)
    extras = ({}, INBOX, SEQUENCE, {"idempotency": {"strategy": "version"}})
    for mode, auto, tolerable, extra in product(modes, both, both, extras):
        definition = define(ackMode=mode, autoCommit=auto, lossTolerable=tolerable, **extra)
        is_final = any(not found.waivable for found in review(definition).blocking)
        assert is_final == any(obstacles(definition)), definition


@pytest.mark.parametrize(
    ("status", "answers"),
    [
        ("passed", ["Yes", "y", "Nothing is logged", "n/a", "Not applicable", "We log only ids"]),
        ("warning", ["Nope", "N", "never", "Not sure", "**No**", "We don't", "It does not"]),
        ("waiting", ["TBD", "todo: ask", "?", "-", "Unknown", "I don't know"]),
    ],
)
def test_an_answer_that_refuses_or_puts_off_does_not_pass(status, answers):
    for answer in answers:
        assert item("private-logs", {"answers": {"private-logs": answer}}).status == status, answer
