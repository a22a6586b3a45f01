"""The watcher copies Spring's dead letters, each with a trace of about 4 KB."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.bench import Bench
from benchmarks.dead_letters.desk import Desk, open_desk
from benchmarks.dead_letters.orders import CAUSES, PARTITIONS, order
from benchmarks.row import MEGABYTES, MILLISECONDS, RATE, Contenders, Limit, Ratio, expect, row
from tests.support import unique, until

PLAIN = "a row at a time, as it came"
ALONE = "Towpath, fetching no originals"
WITH_ORIGINALS = "Towpath, also fetching each original"

_WANTED = "select from dlq_deadletter where source = 'wanted' and purged_at is null"


@row(
    "Ingest of Spring dead letters",
    RATE,
    tiny=50,
    full=50_000,
    targets=[Ratio(ALONE, 3, against=[PLAIN])],
)
def ingest(bench: Bench, size: int) -> Iterator[Contenders]:
    with open_desk(bench) as desk:
        yield {
            PLAIN: partial(_row_at_a_time, desk, size),
            ALONE: partial(_watch, desk, size),
            WITH_ORIGINALS: partial(_watch, desk, size, has_originals=True),
        }


@row(
    "From a dead letter's writing to its listing",
    MILLISECONDS,
    tiny=1,
    full=10,
    targets=[Limit("the slowest", 1000)],
)
def ingest_delay(bench: Bench, size: int) -> Iterator[Contenders]:
    with open_desk(bench) as desk:
        source, dead = _fill(desk, 1)
        consumer, numbers = _observe(desk, source, dead), count(1)
        desk.wait_for_letters(consumer, 1)
        producer = Producer({"bootstrap.servers": bench.kafka.bootstrap})

        def delay() -> float:
            failed = order(next(numbers))
            began = time.perf_counter()
            producer.produce(dead, failed.value, failed.key, headers=failed.spring_headers(source))
            producer.flush()
            until(lambda: _found(desk, consumer, failed.name))
            return 1000 * (time.perf_counter() - began)

        yield {"the slowest": lambda: max(delay() for _ in range(size))}


@row(
    "The watcher's memory in ingest",
    MEGABYTES,
    tiny=10,
    full=10_000,
    targets=[Ratio("ten times the records", 1 / 1.2, against=["the usual size"])],
    most_repeats=1,
)
def ingest_memory(bench: Bench, size: int) -> Iterator[Contenders]:
    with open_desk(bench) as desk:

        def peak(total: int) -> float:
            desk.start_afresh("watcher")
            _watch(desk, total, has_originals=True)
            return desk.peak_megabytes

        yield {
            "the usual size": partial(peak, size),
            "ten times the records": partial(peak, 10 * size),
        }


def _watch(desk: Desk, total: int, *, has_originals: bool = False) -> float:
    """Towpath fetches no original from a topic that is not the consumer's."""
    source, dead = _fill(desk, total)
    if has_originals:
        desk.produce(source, map(order, range(total)), lambda each: each.headers)
    consumer = _observe(desk, source if has_originals else desk.bench.kafka.create_topic(), dead)
    began = desk.wait("select count(*) from dlq_partitioncursor where topic = %s", dead)
    desk.wait_for_letters(consumer, total)
    ended = desk.wait(f"select not exists ({_WANTED})")
    _check(desk, consumer, total, "fetched" if has_originals else "refused")
    return total / (ended - began)


def _check(desk: Desk, consumer: str, total: int, source: str) -> None:
    stored = """
        select array[
            count(*), count(distinct group_id), count(*) filter (where source = %s),
            count(*) filter (where position('example.com' in sealed_record) > 0)
        ]
        from dlq_deadletter where consumer_id = (select id from consumers_consumer where name = %s)
    """
    letters, groups, of_source, readable = desk.value(stored, source, consumer)
    expect("dead letters", (letters, of_source), (total, total))
    causes = {order(number).error_class for number in range(min(total, 100 * len(CAUSES)))}
    expect("failure groups", groups, len(causes))
    expect("dead letters in plain text", readable, 0)
    expect("matches of the last order's id", _found(desk, consumer, order(total - 1).name), 1)
    expect("matches of a masked address", _found(desk, consumer, "example"), 0)


def _found(desk: Desk, consumer: str, text: str) -> int:
    return len(desk.on_call.get("dead-letters/", consumer=consumer, text=text)["results"])


def _fill(desk: Desk, total: int) -> tuple[str, str]:
    """A source topic, and a topic of dead letters that name it."""
    source, dead = (desk.bench.kafka.create_topic(partitions=PARTITIONS) for _ in range(2))
    desk.produce(dead, map(order, range(total)), lambda each: each.spring_headers(source))
    return source, dead


def _observe(desk: Desk, source: str, dead: str) -> str:
    consumer = desk.register(mode="observed", topics=[source], errorHandling={"dltTopic": dead})
    return str(consumer["name"])


def _row_at_a_time(desk: Desk, total: int) -> float:
    _, dead = _fill(desk, total)
    table = unique("plain").replace("-", "_")
    desk.db.execute(
        f"""create table {table} (
            part int, place bigint, key bytea, value bytea, headers bytea, primary key (part, place)
        )"""
    )
    settings = {"bootstrap.servers": desk.bench.kafka.bootstrap, "group.id": table}
    with closing(Consumer({**settings, "fetch.queue.backoff.ms": 10})) as reader:
        began = time.perf_counter()
        reader.assign([TopicPartition(dead, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        for _ in range(total):
            record = reader.poll(30)
            assert record is not None, f"{dead} did not answer"
            headers = msgspec.msgpack.encode(record.headers())
            desk.db.execute(
                f"insert into {table} values (%s, %s, %b, %b, %b)",
                [record.partition(), record.offset(), record.key(), record.value(), headers],
            )
        seconds = time.perf_counter() - began
    expect("rows", desk.value(f"select count(*) from {table}"), total)
    return total / seconds
