"""The service that `towpath run` is given."""

import asyncio
import threading
import time
from pathlib import Path

from benchmarks.contenders.work import IO_SECONDS, ORDERS, Event, note_delay, tally
from towpath import BatchContext, Consumer, Context, Reject

UPSERT, UPSERT_ALL = (
    Path(__file__).with_name(name).read_text() for name in ("upsert.sql", "upsert_all.sql")
)


def each(event: Event, ctx: Context) -> None:
    tally.note(event)


def batch(events: list[Event], ctx: BatchContext) -> None:
    tally.note_all(events)


def wait(event: Event, ctx: Context) -> None:
    time.sleep(IO_SECONDS)
    tally.note(event)


async def wait_async(event: Event, ctx: Context) -> None:
    await asyncio.sleep(IO_SECONDS)
    tally.note(event)


def upsert(event: Event, ctx: Context) -> None:
    ctx.db.execute(UPSERT, (event.account_id, event.sequence, event.amount))


def upsert_batch(events: list[Event], ctx: BatchContext) -> None:
    ctx.db.execute(UPSERT_ALL, ([e.account_id for e in events], [e.amount for e in events]))


def reject_some(event: Event, ctx: Context) -> None:
    tally.note(event)
    if event.amount < ORDERS["percent"]:
        raise Reject("The amount is too small.")


def delay(event: Event, ctx: Context) -> None:
    note_delay(event)


def block(event: Event, ctx: Context) -> None:
    Path("blocked").touch()
    threading.Event().wait()


consumer = Consumer(ORDERS["group"])
consumer.on_stop(tally.save)
if (handler := globals()[ORDERS["handler"]]) in (batch, upsert_batch):
    consumer.on_batch(handler)
else:
    consumer.on(handler)
