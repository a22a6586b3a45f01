"""Approved replays, stepped by hand."""

from itertools import count

from django.db.models.functions import Now

from controlplane.clusters.models import Cluster
from dlq.models import DeadLetter, Replay
from dlq.records import Record
from dlq.replay import outcomes, plans
from tests.controlplane.world import run_jobs
from tests.dlq.letters import stamp, store_all
from tests.support import until
from towpath.wire.report import ReplayOutcomes

_sequences = count(1)


def managed(world, **settings):
    """With its own topics made."""
    consumer = world.approved(**settings)
    run_jobs()
    return consumer


def observed(world, kafka, topic=None, dead=None, **settings):
    topic, dead = topic or kafka.create_topic(partitions=2), dead or kafka.create_topic()
    Cluster.objects.update(groups_listed_at=Now())
    return world.approved(
        mode="observed", topics=[topic], errorHandling={"dltTopic": dead}, **settings
    )


def fail(consumer, values, key=lambda number: b"%d" % number, partition=lambda number: 0):
    topic = consumer.definition.topics[0]
    records = (
        Record(
            key(n), value, stamp(origin_topic=topic, origin_partition=partition(n), origin_offset=n)
        )
        for n, value in enumerate(values)
    )
    store_all(consumer, records)


def numbers(total):
    return [b"%d" % number for number in range(total)]


def begin(world, consumer, canary=100, rate=None):
    """Of all the consumer's open dead letters."""
    letters = DeadLetter.objects.filter(consumer=consumer)
    replay = plans.ask(
        actor=world.on_call,
        consumer=consumer,
        reason="Fixed",
        letters=letters,
        canary=canary,
        rate=rate,
    )
    while replay.held < replay.total:
        step(replay)
    world.approve(replay)
    return Replay.objects.get(pk=replay.pk)


def step(replay):
    run_jobs()
    replay.refresh_from_db()
    return replay


def step_until(replay, state):
    until(lambda: step(replay).state == state, what=f"the replay to be {state}")


def tell(world, replay, reporter=None, **told):
    """`applied=range(3)` is the runtime's report on those items."""
    reported = [
        ReplayOutcomes(replay=replay.pk, outcome=outcome, runs=[(item, 1) for item in items])
        for outcome, items in told.items()
    ]
    answer = world.report(reporter or replay.consumer, next(_sequences), outcomes=reported)
    assert answer.status_code == 204


def tally(replay):
    """The counters, after checking them against the items."""
    replay.refresh_from_db()
    [counted] = outcomes.tallies([replay]).values()
    fates = [item.fate for item in replay.items.all()]
    assert counted == {fate: fates.count(fate) for fate in fates}
    return counted


def letter_states(replay):
    return list(replay.items.order_by("number").values_list("dead_letter__state", flat=True))


def received(kafka, replay):
    return [message.value() for message in kafka.read(replay.target)]
