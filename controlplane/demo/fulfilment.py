"""The fulfilment team's consumers."""

from controlplane.demo import catalogue, outside
from controlplane.demo.events import OrderPlaced, StockCounted
from towpath import Consumer, Context

pick_lists = Consumer("pick-lists")
stock_levels = Consumer("stock-levels")


class UnknownProduct(LookupError):
    pass


@pick_lists.on("order.placed")
def write_pick_list(order: OrderPlaced, ctx: Context) -> None:
    shelves = catalogue.shelves()
    for line in order.lines:
        if line.sku not in shelves:
            raise UnknownProduct(f"{line.sku} has not reached the warehouse's catalogue yet")
    route = sorted((shelves[line.sku], line.quantity) for line in order.lines)
    outside.call(20, {"pick_list": order.order_id, "route": route})


@stock_levels.on("stock.counted")
def copy_stock_level(count: StockCounted, ctx: Context) -> None:
    """One product's counts go in order, so ten a second at most: too few for a flash sale."""
    outside.call(100, {"sku": count.sku, "on_hand": count.on_hand})
