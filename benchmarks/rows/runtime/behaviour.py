"""How soon a running consumer responds, and how much memory it holds."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median

from confluent_kafka import Producer

from benchmarks.bench import Bench
from benchmarks.row import MEGABYTES, MILLISECONDS, SECONDS, Contenders, Limit, expect, row
from benchmarks.rows.runtime.managed import BY_KEY, Towpath
from benchmarks.rows.runtime.peers import PythonPeer
from benchmarks.rows.runtime.runs import Program
from benchmarks.rows.runtime.topics import Load, event, filled_topic

_BARE = "a bare consume() loop"
# Not a divisor of any timer, so that records arrive at every phase of a poll.
_IDLE_SECONDS = 0.037
_STEADY_SECONDS = 1


@row(
    "From sending to handler, on an idle topic",
    MILLISECONDS,
    tiny=3,
    full=60,
    targets=[Limit("Towpath", 5, beyond=_BARE)],
    most_repeats=1,
)
def idle_latency(bench: Bench, size: int) -> Iterator[Contenders]:
    towpath = Towpath("delay", {"profile": "safe-business"})
    yield {
        "Towpath": partial(_median_delay, bench, towpath, size),
        _BARE: partial(_median_delay, bench, PythonPeer("bare_loop", {"handler": "delay"}), size),
    }


def _median_delay(bench: Bench, program: Program, records: int) -> float:
    producer = Producer({"bootstrap.servers": bench.kafka.bootstrap, "linger.ms": 0})
    with filled_topic(bench, Load(0)) as topic, program.running(bench, topic) as run:
        delays = run.folder / "delays"
        delays.touch()

        def send(numbers: range) -> None:
            for number in numbers:
                time.sleep(_IDLE_SECONDS)
                value = event(number, b"account", number, amount=time.time_ns())
                producer.produce(topic.name, value, partition=number % topic.load.partitions)
                producer.flush()
            run.processes[0].wait_until(lambda: len(delays.read_text().split()) >= numbers.stop)

        untimed = topic.load.partitions
        send(range(untimed))
        send(range(untimed, untimed + records))
    timed = [int(delay) for delay in delays.read_text().split()[untimed:]]
    expect("Records handled", len(timed), records)
    return median(timed) / 1e6


@row(
    "From asking for a pause until the API shows it in effect",
    SECONDS,
    tiny=2_000,
    full=75_000,
    targets=[Limit("Towpath", 1)],
)
def pause(bench: Bench, size: int) -> Iterator[Contenders]:
    topic, owner = (
        bench.shared(filled_topic, Load(size)),
        bench.shared(Bench.product).client("owner"),
    )

    def pause_and_resume() -> float:
        deadline = (datetime.now(UTC) + timedelta(minutes=10)).isoformat()
        reasons = {"reason": "To be timed.", "resume_plan": "At once."}
        began = time.perf_counter()
        path = "pauses/{id}/".format_map(
            owner.post("pauses/", consumer=run.group, deadline=deadline, **reasons)
        )
        process.wait_until(lambda: owner.get(path)["effect"]["state"] == "in-effect")
        seconds = time.perf_counter() - began
        owner.post(f"{path}resume/", reason="It has been timed.")
        process.wait_until(lambda: owner.get(path)["effect"]["state"] == "ended")
        return seconds

    with Towpath("wait", {**BY_KEY, "concurrency": 8}).running(bench, topic) as run:
        [process] = run.processes
        process.wait_until(lambda: bool(bench.kafka.committed(run.group)))
        yield {"Towpath": pause_and_resume}


@row(
    "Peak memory, with a blocked handler and a backlog",
    MEGABYTES,
    tiny=2_000,
    full=2_000_000,
    targets=[Limit("the usual records", 300), Limit("10 KB payloads", 300)],
    most_repeats=1,
)
def backlog(bench: Bench, size: int) -> Iterator[Contenders]:
    large = Load(size // 40, record_bytes=10_000)
    yield {
        "the usual records": partial(_peak_megabytes, bench, Load(size)),
        "10 KB payloads": partial(_peak_megabytes, bench, large),
    }


def _peak_megabytes(bench: Bench, load: Load) -> float:
    """The peak is read once it has stopped rising."""
    towpath = Towpath("block", {"shutdownGraceSeconds": 1})
    with towpath.running(bench, bench.shared(filled_topic, load)) as run:
        [process] = run.processes
        process.wait_until((run.folder / "blocked").exists)
        earlier, peak = -1.0, 0.0
        while peak > earlier * 1.01:
            time.sleep(_STEADY_SECONDS)
            status = Path(f"/proc/{process.pid}/status").read_text()
            earlier, peak = peak, int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6
        expect("Offsets committed", sum(bench.kafka.committed(run.group).values()), 0)
    return peak
