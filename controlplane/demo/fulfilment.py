"""The fulfilment team's consumers."""

from controlplane.demo import catalogue, outside
from controlplane.demo.events import GoodsMoved, OrderPlaced, StockCounted
from towpath import Consumer, Context

pick_lists = Consumer("pick-lists")
stock_levels = Consumer("stock-levels")
stock_book = Consumer("stock-book")


@pick_lists.on("order.placed")
def write_pick_list(order: OrderPlaced, ctx: Context) -> None:
    route = sorted((catalogue.shelf_of(line.sku), line.quantity) for line in order.lines)
    outside.call(20, {"pick_list": order.order_id, "route": route})


@stock_levels.on("stock.counted")
def copy_stock_level(count: StockCounted, ctx: Context) -> None:
    """One product's counts go in order, so ten a second at most: too few for a flash sale."""
    outside.call(100, {"sku": count.sku, "on_hand": count.on_hand})


@stock_book.on("goods.moved")
def book_movement(move: GoodsMoved, ctx: Context) -> None:
    """Adding is not safe to repeat, and goods cannot leave a shelf before they have reached it."""
    ctx.db.execute(
        """
        INSERT INTO stock (sku, shelf, held) VALUES (%s, %s, %s)
        ON CONFLICT (sku) DO UPDATE SET held = stock.held + excluded.held
        """,
        (move.sku, catalogue.shelf_of(move.sku), move.change),
    )
