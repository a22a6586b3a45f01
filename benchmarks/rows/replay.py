"""A Celery worker replays dead letters to `towpath run`, whose reports resolve them."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
from confluent_kafka import Producer

from benchmarks.bench import Bench
from benchmarks.dead_letters.desk import Desk, open_desk
from benchmarks.dead_letters.orders import PARTITIONS, order
from benchmarks.row import MEGABYTES, RATE, Contenders, Ratio, expect, row
from controlplane.stack.processes import PYTHON
from tests.support import unique, until
from towpath.wire.report import Report

BARE = "a bare transactional producer"
TOWPATH = "Towpath, until every outcome is recorded"

_STEP_RECORDS = 1000
_AS_TOWPATH = {"retry.backoff.ms": 10, "linger.ms": 20, "compression.type": "lz4"}
_ROOT = Path(__file__).parents[2]


@row(
    "Replay at no rate limit",
    RATE,
    tiny=50,
    full=100_000,
    targets=[Ratio(TOWPATH, 0.5, against=[BARE])],
)
def replay(bench: Bench, size: int) -> Iterator[Contenders]:
    with open_desk(bench) as desk:
        yield {BARE: partial(_produce, bench, size), TOWPATH: partial(_replay, desk, size)}


@row(
    "The worker's memory in a replay",
    MEGABYTES,
    tiny=10,
    full=10_000,
    targets=[Ratio("ten times the records", 1 / 1.2, against=["the usual size"])],
    most_repeats=1,
)
def replay_memory(bench: Bench, size: int) -> Iterator[Contenders]:
    with open_desk(bench) as desk:

        def peak(total: int) -> float:
            desk.start_afresh("worker")
            _replay(desk, total)
            return desk.peak_megabytes

        yield {
            "the usual size": partial(peak, size),
            "ten times the records": partial(peak, 10 * size),
        }


def _replay(desk: Desk, total: int) -> float:
    """Timed from the approval, so the canary counts, and so does the consumer's own work."""
    name = _failed_consumer(desk, total)
    owner = desk.product.client("owner")
    environment = {
        "CONSUMER": name,
        "KAFKA_BOOTSTRAP_SERVERS": desk.product.kafka,
        "TOWPATH_URL": desk.product.url,
        "TOWPATH_TOKEN": owner.post(f"consumers/{name}/tokens/", name="bench")["token"],
        "PYTHONPATH": str(_ROOT),
        "no_proxy": "*",
    }
    with desk.bench.launcher("replay") as launcher:
        command = [*PYTHON, "towpath", "run", "benchmarks.dead_letters.billing:billing"]
        instance = launcher.start("billing", command, env=environment)
        asked = desk.on_call.post("replays/", consumer=name, filter={}, rate=None, reason="Fixed")
        desk.wait("select held = total from dlq_replay where id = %s", asked["id"])
        instance.wait_until(lambda: _is_running(desk, name))
        desk.approve(asked["approval"])
        began = time.perf_counter()
        applied = "select (counts->>'applied')::int = total from dlq_replay where id = %s"
        ended = desk.wait(applied, asked["id"])
    resolved = """
        select count(*) from dlq_replayitem item join dlq_deadletter letter
        on letter.id = item.dead_letter_id where replay_id = %s and letter.state = 'resolved'
    """
    expect("resolved dead letters", desk.value(resolved, asked["id"]), total)
    _check_sent(desk.bench, asked["target"], total)
    return total / (ended - began)


def _failed_consumer(desk: Desk, total: int) -> str:
    kafka = desk.bench.kafka
    source = kafka.create_topic(partitions=PARTITIONS)
    dead = kafka.create_topic(partitions=PARTITIONS)
    desk.produce(dead, map(order, range(total)), lambda each: each.towpath_headers(source))
    name = str(desk.register(topics=[source], errorHandling={"dltTopic": dead})["name"])
    desk.wait_for_letters(name, total)
    state = partial(desk.on_call.get, f"consumers/{name}/")
    until(lambda: state()["status"]["state"] not in ("unknown", "waiting"), what="its publication")
    return name


def _is_running(desk: Desk, consumer: str) -> bool:
    """Whether its instance has reported that it holds partitions."""
    query = """
        select encoded_report from consumers_instance
        where consumer_id = (select id from consumers_consumer where name = %s)
    """
    report = desk.value(query, consumer)
    return bool(report and msgspec.json.decode(report, type=Report).partitions)


def _produce(bench: Bench, total: int) -> float:
    topic, orders = bench.kafka.create_topic(partitions=PARTITIONS), map(order, range(total))
    records = [(each.value, each.key, each.partition, each.headers) for each in orders]
    settings = {"bootstrap.servers": bench.kafka.bootstrap, "transactional.id": unique("bare")}
    producer = Producer({**settings, **_AS_TOWPATH})
    producer.init_transactions(30)
    producer.list_topics(topic, 30)
    began = time.perf_counter()
    for first in range(0, total, _STEP_RECORDS):
        producer.begin_transaction()
        for value, key, partition, headers in records[first : first + _STEP_RECORDS]:
            producer.produce(topic, value, key, partition, headers=headers)
        producer.commit_transaction(30)
    seconds = time.perf_counter() - began
    _check_sent(bench, topic, total)
    return total / seconds


def _check_sent(bench: Bench, topic: str, total: int) -> None:
    values = [message.value() for message in bench.kafka.read(topic)]
    expect("records, and distinct ones", (len(values), len(set(values))), (total, total))
