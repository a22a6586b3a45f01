"""The shop's customers, tills and warehouse: `python -m controlplane.demo.traffic`.

Each trouble comes once at the start and then now and again, so there is always something to see.
"""

import asyncio
import os
import random
import secrets
import time
import uuid
from pathlib import Path

import msgspec
from confluent_kafka import Producer

from controlplane.demo import catalogue
from controlplane.demo.events import (
    CARD,
    LOST_ORDER,
    UNROUTABLE_CARD,
    Event,
    GoodsMoved,
    Line,
    OrderPlaced,
    PaymentAuthorised,
    SaleCompleted,
    StockCounted,
)
from controlplane.stack.files import write_private

CATALOGUE_DELAY_SECONDS = 20

_ORDERS_PER_SECOND = 4
_FIRST_PRODUCTS = 48
_MOVED = Path("movements")
_PLACES = (("BE", "Gent"), ("DE", "Köln"), ("FR", "Lyon"), ("IE", "Cork"), ("NL", "Utrecht"))


class Shop:
    def __init__(self, bootstrap: str) -> None:
        self._producer = Producer(
            {"bootstrap.servers": bootstrap, "enable.idempotence": True, "linger.ms": 50}
        )
        while len(catalogue.shelves()) < _FIRST_PRODUCTS:
            catalogue.add_next_product()
        self._products = list(catalogue.shelves())[:_FIRST_PRODUCTS]

    async def run(self) -> None:
        doings = (self.trade, self.flash_sales, self.launches, self.mishaps, self.movements)
        await asyncio.gather(*(doing() for doing in doings))

    async def trade(self) -> None:
        while True:
            self._order(random.sample(self._products, random.randint(1, 3)))
            await asyncio.sleep(random.expovariate(_ORDERS_PER_SECOND))

    async def flash_sales(self) -> None:
        """One product sells at 30 a second for 40 s. The lull lets its consumer just catch up."""
        while True:
            began = time.monotonic()
            for sold in range(1200):
                self._count(self._products[0], on_hand=1199 - sold)
                await asyncio.sleep(began + sold / 30 - time.monotonic())
            await asyncio.sleep(100)

    async def launches(self) -> None:
        """A product goes on sale before the warehouse knows it. A later replay succeeds."""
        self._lose_an_order()
        while True:
            for _ in range(5):
                self._order([catalogue.next_sku()])
            for number in (1, 2, 3):
                self._move(catalogue.next_sku(), number)
            await asyncio.sleep(CATALOGUE_DELAY_SECONDS)
            catalogue.add_next_product()
            await asyncio.sleep(600)

    async def movements(self) -> None:
        """Each product in turn. The count is kept only once the broker has the movement, so that
        a restart may repeat a number but leaves none out."""
        moved = int(_MOVED.read_text()) if _MOVED.exists() else 0
        while True:
            rounds, index = divmod(moved, len(self._products))
            self._move(self._products[index], rounds + 1)
            await asyncio.to_thread(self._producer.flush)
            write_private(_MOVED, str(moved := moved + 1))
            await asyncio.sleep(1)

    async def mishaps(self) -> None:
        kinds = (self._sell_abroad, self._refund_as_a_sale, self._sell_at_the_old_till)
        for mishap in kinds * 2:
            mishap()
        while True:
            await asyncio.sleep(random.uniform(30, 90))
            random.choice(kinds)()

    def _lose_an_order(self) -> None:
        sale = _sale("PT", "Porto")
        sale.order_id = LOST_ORDER
        self._order([catalogue.next_sku()], sale, UNROUTABLE_CARD)

    def _order(self, skus: list[str], sale: SaleCompleted | None = None, card: str = CARD) -> None:
        sale = sale or _sale(*random.choice(_PLACES))
        order = sale.order_id
        lines = [Line(sku, random.randint(1, 3)) for sku in skus]
        email = f"customer-{random.randrange(10_000)}@example.com"
        self._send(OrderPlaced(_event_id(), order, email, lines), order, "checkout")
        reference = f"psp_{secrets.token_hex(6)}"
        payment = PaymentAuthorised(_event_id(), order, sale.amount, "EUR", card, reference)
        self._send(payment, order, "checkout")
        self._send(sale, order, "checkout")
        self._count(random.choice(self._products), on_hand=random.randrange(500))

    def _count(self, sku: str, *, on_hand: int) -> None:
        self._send(StockCounted(_event_id(), sku, on_hand), sku, "warehouse")

    def _move(self, sku: str, number: int) -> None:
        """A delivery, then two picks."""
        change = 24 if number % 3 == 1 else -12
        self._send(GoodsMoved(f"{sku}-{number}", sku, number, change), sku, "warehouse")

    def _sell_abroad(self) -> None:
        sale = _sale("PT", "Porto")
        self._send(sale, sale.order_id, "checkout")

    def _refund_as_a_sale(self) -> None:
        sale = _sale(*random.choice(_PLACES))
        sale.amount = -sale.amount
        self._send(sale, sale.order_id, "returns-desk")

    def _sell_at_the_old_till(self) -> None:
        sale = _sale("DE", "Düsseldorf")
        self._send(sale, sale.order_id, "till-7", encoding="latin-1")

    def _send(self, event: Event, key: str, source: str, encoding: str = "utf-8") -> None:
        self._producer.produce(
            event.topic,
            key=key,
            value=msgspec.json.encode(event).decode().encode(encoding),
            headers={
                "content-type": "application/json",
                "source": source,
                "traceparent": f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01",
            },
        )
        self._producer.poll(0)


def _sale(country: str, city: str) -> SaleCompleted:
    order_id = f"ORD-{random.randrange(10**8):08}"
    return SaleCompleted(_event_id(), order_id, random.randrange(495, 25_000), "EUR", country, city)


def _event_id() -> str:
    return str(uuid.uuid4())


if __name__ == "__main__":
    asyncio.run(Shop(os.environ["KAFKA_BOOTSTRAP_SERVERS"]).run())
