from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from consumers.registry.filters import CONSUMERS
from consumers.status import with_readings


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"towpath_{name}", meaning, labels=["cluster", "consumer", *labels])


def collect() -> Iterator[GaugeMetricFamily]:
    """A reading that is stale or unknown has no sample."""
    lag = _gauge("lag_records", "Offsets between the commit and the end.", "topic", "partition")
    members = _gauge("group_members", "Members of the group, as the broker lists them.")
    letters = _gauge("open_dead_letters", "Dead letters that wait for a decision.")
    paused = _gauge("active_pauses", "Pauses that have not ended.")
    overdue = _gauge("overdue_pauses", "Pauses that are past their deadline.")
    for consumer in with_readings(CONSUMERS.filter(retired_at=None)):
        labels = [consumer.cluster.name, consumer.name]
        letters.add_metric(labels, consumer.open_dead_letters)
        paused.add_metric(labels, len(consumer.pauses.all()))
        overdue.add_metric(labels, sum(pause.is_overdue for pause in consumer.pauses.all()))
        if consumer.group.is_fresh:
            members.add_metric(labels, len(consumer.group.members))
            for reading in consumer.group.readings:
                if reading.lag is not None:
                    lag.add_metric([*labels, reading.topic, str(reading.partition)], reading.lag)
    yield from (lag, members, letters, paused, overdue)
