"""The shop's topics, and what is on them. Amounts are in cents."""

from typing import ClassVar

from msgspec import Struct

# The card networks' published test numbers.
CARD, UNROUTABLE_CARD = "4111111111111111", "378282246310005"
LOST_ORDER = "ORD-1234"
"""It fails in three consumers, for a search to find."""


class Event(Struct, tag_field="type"):
    topic: ClassVar[str]

    id: str


class Line(Struct):
    sku: str
    quantity: int


class OrderPlaced(Event, tag="order.placed"):
    topic = "shop.orders"

    order_id: str
    email: str
    lines: list[Line]


class PaymentAuthorised(Event, tag="payment.authorised"):
    topic = "shop.payments"

    order_id: str
    amount: int
    currency: str
    card_number: str
    provider_reference: str


class SaleCompleted(Event, tag="sale.completed"):
    topic = "shop.sales"

    order_id: str
    amount: int
    currency: str
    country: str
    city: str


class StockCounted(Event, tag="stock.counted"):
    topic = "shop.stock"

    sku: str
    on_hand: int


class GoodsMoved(Event, tag="goods.moved"):
    topic = "shop.movements"

    sku: str
    number: int
    change: int


PARTITIONS = {
    OrderPlaced.topic: 6,
    PaymentAuthorised.topic: 4,
    SaleCompleted.topic: 3,
    StockCounted.topic: 6,
    GoodsMoved.topic: 3,
}
