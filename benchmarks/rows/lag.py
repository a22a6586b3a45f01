"""Reading a fleet's lag. The size is the number of groups. Each reads a topic of 12 partitions,
which it shares with nine others."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.bench import Bench
from benchmarks.estate import estate, fleet
from benchmarks.estate.traffic import Traffic
from benchmarks.estate.usage import cpu_seconds
from benchmarks.row import CORES, SECONDS, Contenders, Ratio, expect, row
from tests.support import until
from tests.support.kafka_tools import describe_groups

_TOOL = "kafka-consumer-groups --describe --all-groups"
_WATCHED_READINGS = 4


@contextmanager
def _groups(bench: Bench, size: int) -> Iterator[Traffic]:
    topics = sorted({fleet.topic_of(number) for number in range(size)})
    for topic in topics:
        bench.kafka.create_topic(topic, fleet.PARTITIONS)
    traffic = Traffic(bench.kafka.bootstrap, size)
    traffic.advance()
    yield traffic
    for deleted in bench.kafka.admin.delete_topics(topics).values():
        deleted.result()


@row(
    "Lag of 1,000 groups, each on 12 partitions",
    SECONDS,
    tiny=2,
    full=1000,
    targets=[Ratio("Towpath, read and stored", 5, against=[_TOOL])],
)
def lag(bench: Bench, size: int) -> Iterator[Contenders]:
    company = bench.shared(estate, size, 0)
    bench.shared(_groups, size)

    def with_tool() -> float:
        began = time.perf_counter()
        lines = describe_groups(bench.kafka, "--all-groups")
        seconds = time.perf_counter() - began
        ours = sum(line.startswith("fleet-") for line in lines)
        expect("partitions described", ours, size * fleet.PARTITIONS)
        return seconds

    yield {
        "Towpath, read and stored": partial(company.run, "sampling.time_a_reading", size),
        _TOOL: with_tool,
    }


@row("Watching 1,000 consumers whose offsets move", CORES, tiny=2, full=1000, most_repeats=1)
def watcher_load(bench: Bench, size: int) -> Iterator[Contenders]:
    company, traffic = bench.shared(estate, size, 0), bench.shared(_groups, size)
    company.ask("update clusters_cluster set allow_writes = false returning id")

    def follow() -> None:
        end = traffic.advance()
        current = f"select count(*) from consumers_group where partitions @@ '$[11].end == {end}'"
        until(lambda: time.sleep(0.4) or company.ask(current) == size, timeout=120)

    def watch() -> float:
        company.product.start_part("watcher")
        watcher = company.product.processes["watcher"]
        pids = [watcher.pid, bench.postgres.process.pid]
        follow()
        began, before = time.monotonic(), sum(map(cpu_seconds, pids))
        for _ in range(min(size // 2, _WATCHED_READINGS)):
            follow()
        cores = (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - began)
        watcher.stop()
        return cores

    yield {"watcher and PostgreSQL": watch}
