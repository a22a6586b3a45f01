"""A running Towpath, with the calls that set a row's work up and see that it was done."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import psutil
import psycopg

from benchmarks.bench import Bench
from benchmarks.dead_letters.orders import Order
from tests.support import unique, until
from tests.support.product import RunningProduct
from towpath.wire.headers import Headers

_PATIENCE_SECONDS = 1800
_HELD_RECORDS = 10_000


class Desk:
    def __init__(self, bench: Bench, product: RunningProduct, db: psycopg.Connection[Any]) -> None:
        self.bench, self.product, self.db = bench, product, db
        self.on_call = product.client("on-call")
        self.peak_megabytes = 0.0
        """Of the part that was last started afresh, as far as `wait` has seen."""
        self._measured: psutil.Process | None = None

    def register(self, **settings: object) -> dict[str, Any]:
        """An approved consumer, which masks the address in an order."""
        name = unique("billing")
        definition = {
            "name": name,
            "groupId": name,
            "cluster": self.product.cluster,
            "owner": {"team": self.product.team},
            "effect": "none",
            "mask": ["customer.email"],
            **settings,
        }
        owner = self.product.client("owner")
        consumer: dict[str, Any] = owner.post("consumers/", definition=definition, reason="Bench")
        self.approve(consumer["approval"])
        return consumer

    def approve(self, approval: dict[str, Any]) -> None:
        path = f"approvals/{approval['id']}/approve/"
        self.product.client("reviewer").post(path, digest=approval["digest"])

    def produce(
        self, topic: str, orders: Iterable[Order], headers: Callable[[Order], Headers]
    ) -> None:
        records = (
            {
                "key": order.key,
                "value": order.value,
                "headers": headers(order),
                "partition": order.partition,
                "timestamp": order.timestamp,
            }
            for order in orders
        )
        while some := list(islice(records, _HELD_RECORDS)):
            self.bench.kafka.produce(topic, some)

    def start_afresh(self, part: str) -> None:
        """So that its peak of memory is that of the next piece of work."""
        parts = self.product.parts
        parts.processes[part].stop()
        parts.start_part(part)
        self._measured, self.peak_megabytes = psutil.Process(parts.processes[part].pid), 0.0

    def value(self, query: str, *parameters: object) -> Any:
        row = self.db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def wait(self, query: str, *parameters: object) -> float:
        """Until the query gives something true, and says when that was."""

        def holds() -> object:
            if self._measured:
                megabytes = self._measured.memory_info().rss / 1e6
                self.peak_megabytes = max(self.peak_megabytes, megabytes)
            return self.value(query, *parameters)

        until(holds, _PATIENCE_SECONDS, what=query)
        return time.perf_counter()

    def wait_for_letters(self, consumer: str, total: int) -> float:
        query = "select open_dead_letters >= %s from consumers_consumer where name = %s"
        return self.wait(query, total, consumer)


@contextmanager
def open_desk(bench: Bench) -> Iterator[Desk]:
    product = bench.shared(Bench.product)
    with psycopg.connect(product.parts.environment["DATABASE_URL"], autocommit=True) as db:
        yield Desk(bench, product, db)
