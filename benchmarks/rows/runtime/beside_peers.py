"""The runtime beside other consumer frameworks.

A slow contender reads a share of the row's size, so that every run takes a few seconds.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.row import RATE, Contenders, Limit, Ratio, row
from benchmarks.rows.runtime.accounts import INBOX, empty_accounts
from benchmarks.rows.runtime.managed import BY_KEY, Towpath
from benchmarks.rows.runtime.peers import PythonPeer, warm_java
from benchmarks.rows.runtime.runs import rate
from benchmarks.rows.runtime.topics import Load

_SPRING = ("WithSpring.java", "jdbc")
_PARALLEL_CONSUMER = ("WithParallelConsumer.java", "parallel-consumer")


@row(
    "Cheap handler, per record, one process",
    RATE,
    tiny=2_000,
    full=2_000_000,
    targets=[
        Ratio("Towpath", 5, against=["Quix Streams", "Arroyo", "FastStream"]),
        Ratio("Towpath", 1, against=["Spring Kafka, 1 thread", "Spring Kafka, 2 threads"]),
    ],
)
def per_record(bench: Bench, size: int) -> Iterator[Contenders]:
    def python(name: str, records: int) -> float:
        return rate(bench, PythonPeer(name, {"handler": "each"}), Load(records))

    measure = partial(rate, bench, load=Load(size))
    spring = partial(warm_java, bench, *_SPRING, measure, handler="each", batch_size=5000)
    with spring(threads=1) as one_thread, spring(threads=2) as two_threads:
        yield {
            "Towpath": partial(measure, Towpath("each")),
            "Quix Streams": partial(python, "quix", size // 8),
            "Arroyo": partial(python, "arroyo", size // 8),
            "FastStream": partial(python, "faststream", size // 200),
            "Spring Kafka, 1 thread": one_thread,
            "Spring Kafka, 2 threads": two_threads,
            "a bare consume() loop": partial(python, "bare_loop", size),
        }


@row(
    "Cheap handler, per batch, one process",
    RATE,
    tiny=2_000,
    full=2_000_000,
    targets=[Ratio("Towpath", 2, against=["FastStream, by 500", "FastStream, by 2,000", "Arroyo"])],
)
def per_batch(bench: Bench, size: int) -> Iterator[Contenders]:
    def faststream(batch_size: int) -> float:
        peer = PythonPeer("faststream", {"handler": "batch", "batch_size": batch_size})
        return rate(bench, peer, Load(size // 2))

    yield {
        "Towpath": partial(rate, bench, Towpath("batch"), Load(size)),
        "FastStream, by 500": partial(faststream, 500),
        "FastStream, by 2,000": partial(faststream, 2000),
        "Arroyo": partial(rate, bench, PythonPeer("arroyo", {"handler": "batch"}), Load(size // 8)),
    }


@row(
    "10 ms of I/O a record, keys in order",
    RATE,
    tiny=2_000,
    full=400_000,
    targets=[Ratio("Towpath", 2, against=["Parallel Consumer", "Arroyo, unordered"])],
)
def waiting(bench: Bench, size: int) -> Iterator[Contenders]:
    towpath = Towpath("wait_async", {**BY_KEY, "concurrency": 2000}, processes=2)
    arroyo = PythonPeer("arroyo", {"handler": "wait", "threads": 256, "pending": 2000}, processes=2)
    measure = partial(rate, bench, load=Load(size // 2))
    orders = {"threads": 1000, "pending": 10_000, "batch_size": 2000}
    with warm_java(bench, *_PARALLEL_CONSUMER, measure, **orders) as parallel_consumer:
        yield {
            "Towpath": partial(rate, bench, towpath, Load(size)),
            "Parallel Consumer": parallel_consumer,
            "Arroyo, unordered": partial(rate, bench, arroyo, Load(size // 8), in_order=False),
        }


@row(
    "The same at a concurrency of 256, whose limit is 25,600",
    RATE,
    tiny=2_000,
    full=75_000,
    targets=[Limit("Towpath, plain", 0.9 * 25_600), Limit("Towpath, async", 0.9 * 25_600)],
)
def waiting_256(bench: Bench, size: int) -> Iterator[Contenders]:
    definition = {**BY_KEY, "concurrency": 256}
    yield {
        "Towpath, plain": partial(rate, bench, Towpath("wait", definition), Load(size)),
        "Towpath, async": partial(rate, bench, Towpath("wait_async", definition), Load(size)),
    }


@row(
    "Inbox and one upsert, handler per record",
    RATE,
    tiny=2_000,
    full=75_000,
    targets=[Ratio("Towpath", 3, against=["Spring Kafka"])],
)
def inbox(bench: Bench, size: int) -> Iterator[Contenders]:
    accounts = bench.shared(empty_accounts)
    towpath = Towpath("upsert", {**INBOX, "concurrency": 2}, env=accounts.for_towpath())
    orders = {"handler": "upsert", "threads": 8, "batch_size": 500, **accounts.for_jdbc()}
    with warm_java(
        bench, *_SPRING, partial(accounts.rate, load=Load(size // 4)), **orders
    ) as spring:
        yield {"Towpath": partial(accounts.rate, towpath, Load(size)), "Spring Kafka": spring}


@row(
    "Inbox and upserts, handler per batch",
    RATE,
    tiny=2_000,
    full=200_000,
    targets=[Ratio("Towpath", 1.5, against=["Spring Kafka, JDBC batches"])],
)
def inbox_batch(bench: Bench, size: int) -> Iterator[Contenders]:
    accounts = bench.shared(empty_accounts)
    towpath = Towpath("upsert_batch", {**INBOX, "concurrency": 4}, env=accounts.for_towpath())
    measure = partial(accounts.rate, load=Load(size))
    spring = partial(
        warm_java, bench, *_SPRING, measure, threads=4, batch_size=1000, **accounts.for_jdbc()
    )
    with spring(handler="jdbc_batch") as batches, spring(handler="upsert_batch") as same_sql:
        yield {
            "Towpath": partial(measure, towpath),
            "Spring Kafka, JDBC batches": batches,
            "Spring Kafka, given the same SQL": same_sql,
        }
