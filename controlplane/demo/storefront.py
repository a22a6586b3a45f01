"""The storefront team's consumers."""

from collections import Counter

from controlplane.demo import outside
from controlplane.demo.events import OrderPlaced
from towpath import BatchContext, Consumer, Context

best_sellers = Consumer("best-sellers")
order_emails = Consumer("order-emails")

sold: Counter[str] = Counter()


@best_sellers.on_batch("order.placed")
def count_sales(orders: list[OrderPlaced], ctx: BatchContext) -> None:
    for order in orders:
        sold.update({line.sku: line.quantity for line in order.lines})


@order_emails.on("order.placed")
async def confirm_order(order: OrderPlaced, ctx: Context) -> None:
    await outside.call_async(40, {"to": order.email, "idempotency_key": ctx.idempotency_key})
