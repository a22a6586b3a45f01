"""What the fleet's consumers are called, and what their instances report."""

from datetime import UTC, datetime, timedelta

from towpath.wire.report import BUCKETS, Counter, Histogram, PartitionState, Report

PARTITIONS = 12
GROUPS_A_TOPIC = 10
REPORT_SECONDS = 5
RECORDS_A_REPORT = 600

_STARTED = datetime(2026, 1, 1, tzinfo=UTC)


def name_of(number: int) -> str:
    """Of the consumer, and of its group."""
    return f"fleet-{number}"


def topic_of(number: int) -> str:
    return f"fleet-orders-{number // GROUPS_A_TOPIC}"


def report_of(number: int, sequence: int) -> Report:
    name, topic, done = name_of(number), topic_of(number), sequence * RECORDS_A_REPORT
    counts = [done // 4 if 4 <= bucket < 8 else 0 for bucket in range(len(BUCKETS) + 1)]
    return Report(
        consumer=name,
        instance=f"{name}-pod",
        sequence=sequence,
        started_at=_STARTED,
        sent_at=_STARTED + timedelta(seconds=REPORT_SECONDS * sequence),
        state="running",
        revision=1,
        control_version=1,
        app_version="1.4.2",
        partitions=[
            PartitionState(topic=topic, partition=n, committed=done // PARTITIONS, lag=3)
            for n in range(PARTITIONS)
        ],
        counters=[
            Counter(name="records_received", labels={"topic": topic}, value=done),
            Counter(name="records_processed", labels={"status": "applied"}, value=done),
            Counter(name="commits", labels={"status": "ok"}, value=sequence),
        ],
        histograms=[
            Histogram(name=each, counts=counts, sum=done / 100)
            for each in ("handler_seconds", "commit_seconds")
        ],
        gauges={"cpu_ratio": 0.2, "poll_idle_ratio": 0.7, "fetch_seconds": 0.01},
    )
