"""How long the `towpath` command takes to answer."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.row import SECONDS, Contenders, Limit, expect, row

TOWPATH = Path(sys.executable).with_name("towpath")


@row(
    "Command line",
    SECONDS,
    tiny=1,
    full=5,
    targets=[Limit("towpath --help", 0.5), Limit("towpath review", 0.5)],
)
def commands(bench: Bench, size: int) -> Iterator[Contenders]:
    consumers = {f"orders-{n}": {"topic": "orders", "groupId": f"group-{n}"} for n in range(size)}
    definition = bench.folder / "reviewed.yaml"
    definition.write_text(json.dumps({"kafkaConsumer": {"consumers": consumers}}))
    yield {
        "towpath --help": partial(_answer, "--help", says="Usage:"),
        "towpath review": partial(_answer, "review", definition, says=f"orders-{size - 1}"),
    }


def _answer(*arguments: str | Path, says: str) -> float:
    began = time.perf_counter()
    answer = subprocess.run([TOWPATH, *arguments], capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - began
    expect(f"{says!r} in {answer.stdout + answer.stderr!r}", says in answer.stdout, True)
    return seconds
