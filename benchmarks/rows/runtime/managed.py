"""Towpath as a contender."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks import contenders
from benchmarks.bench import Bench
from benchmarks.row import expect
from benchmarks.rows.runtime.runs import Run, orders_for, start_python
from benchmarks.rows.runtime.topics import Topic
from controlplane.demo.deployment import UNPUBLISHED
from controlplane.stack.ports import LOOPBACK, free_port, is_free
from controlplane.stack.processes import PYTHON
from tests.support.wait import unique, until

BY_KEY = {"ordering": {"key": "accountId"}}


@dataclass(frozen=True)
class Towpath:
    """`towpath run` with an approved definition, serving metrics and reporting to the web."""

    handler: str
    definition: Mapping[str, object] = field(default_factory=dict)
    processes: int = 1
    module: str = "with_towpath"
    orders: Mapping[str, object] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)

    @contextmanager
    def running(self, bench: Bench, topic: Topic) -> Iterator[Run]:
        product, name = bench.shared(Bench.product), unique("bench")
        token = self._register(bench, name, topic)
        command = [*PYTHON, "towpath", "run", f"{contenders.__name__}.{self.module}:consumer"]
        command += [f"--processes={self.processes}", f"--host={LOOPBACK}"]
        command += [f"--port={_free_ports(self.processes)}"]
        with bench.launcher("towpath") as launcher:
            process = start_python(
                launcher,
                "Towpath",
                command,
                orders_for(bench, topic, name, {"handler": self.handler, **self.orders}),
                KAFKA_BOOTSTRAP_SERVERS=bench.kafka.bootstrap,
                TOWPATH_URL=product.url,
                TOWPATH_TOKEN=token,
                **self.env,
            )
            yield Run(name, launcher.logs, [process])
        reported = product.client("owner").get("instances/", consumer=name)["results"]
        expect("Instances that reported", len(reported), self.processes)

    def _register(self, bench: Bench, name: str, topic: Topic) -> str:
        product = bench.shared(Bench.product)
        owner, reviewer = product.client("owner"), product.client("reviewer")
        definition = {
            "name": name,
            "cluster": product.cluster,
            "topic": topic.name,
            "groupId": name,
            "owner": {"team": product.team},
            "effect": "none",
            "profile": "high-throughput",
            **self.definition,
        }
        approval = owner.post("consumers/", definition=definition, reason="To be timed.")[
            "approval"
        ]
        reviewer.post(f"approvals/{approval['id']}/approve/", digest=approval["digest"])
        until(
            lambda: owner.get(f"consumers/{name}/")["status"]["state"] not in UNPUBLISHED,
            timeout=120,
            what="the definition to be published",
        )
        return owner.post(f"consumers/{name}/tokens/", name="bench")["token"]


def _free_ports(count: int) -> int:
    """The first of `count` neighbouring ports."""
    while True:
        first = free_port()
        if all(is_free(first + step) for step in range(1, count)):
            return first
