"""One run of a contender's program, and the checks on what it tallied."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from benchmarks import contenders
from benchmarks.bench import Bench
from benchmarks.row import expect
from benchmarks.rows.runtime.topics import Load, Topic, filled_topic
from controlplane.stack.processes import Command, Launcher, Process

SOURCES = Path(contenders.__file__).parent


@dataclass(frozen=True)
class Run:
    """A contender's processes, in a new group and a new working folder."""

    group: str
    folder: Path
    processes: Sequence[Process]


class Program(Protocol):
    processes: int

    def running(self, bench: Bench, topic: Topic) -> AbstractContextManager[Run]:
        """At the end of the block, the run is stopped as a deploy would stop it."""


def consume(bench: Bench, program: Program, load: Load) -> Run:
    """Blocks until the program has committed the whole load, and has stopped."""
    if program.processes == 1:
        topic = bench.shared(filled_topic, load)
        with program.running(bench, topic) as run:
            topic.await_commits(run.group, run.processes[0])
        return run
    # Otherwise the first process would start alone, and a rebalance would be timed.
    with filled_topic(bench, load, held=True) as topic, program.running(bench, topic) as run:
        topic.await_members(run.group, program.processes, run.processes[0])
        topic.release()
        topic.await_commits(run.group, run.processes[0])
    return run


def rate(bench: Bench, program: Program, load: Load, *, in_order: bool = True) -> float:
    return tallied_rate(consume(bench, program, load), load, in_order=in_order)


def tallied_rate(run: Run, load: Load, *, in_order: bool = True) -> float:
    tallies = [json.loads(file.read_bytes()) for file in run.folder.glob("*.tally")]
    expect("Records handled", sum(tally["handled"] for tally in tallies), load.records)
    if in_order:
        expect("Records out of order", sum(tally["out_of_order"] for tally in tallies), 0)
    return load.records / (max(t["last"] for t in tallies) - min(t["first"] for t in tallies))


def orders_for(bench: Bench, topic: Topic, group: str, more: Mapping[str, object]) -> str:
    common = {"bootstrap": bench.kafka.bootstrap, "topic": topic.name, "group": group}
    sizes = {"records": topic.load.records, "partitions": topic.load.partitions}
    return json.dumps({**common, **sizes, **more})


def start_python(
    launcher: Launcher, name: str, command: Command, orders: str, **env: str
) -> Process:
    env |= {"BENCH_ORDERS": orders, "PYTHONPATH": str(SOURCES.parents[1]), "no_proxy": "*"}
    return launcher.start(name, command, env=env, cwd=launcher.logs)
