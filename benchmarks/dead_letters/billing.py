"""The consumer that a replay is sent to, for `towpath run`. Its failure has been fixed."""

import os

import msgspec

from towpath import Consumer, Context

billing = Consumer(os.environ["CONSUMER"])


class Order(msgspec.Struct, rename="camel"):
    order_id: str
    currency: str


@billing.on
def bill(order: Order, ctx: Context) -> None:
    pass
