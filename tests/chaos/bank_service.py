"""The service with a database effect: one consumer for each kind of handler."""

import asyncio
import time
from pathlib import Path

from tests.chaos.books import FACTOR, MODULUS
from tests.chaos.service import SLOW_SECONDS, AccountEvent, check, ledger, sound_events
from towpath import Consumer

_BOOK = f"""
    UPDATE accounts SET entries = entries + 1, balance = balance + %s,
        fold = mod(fold * {FACTOR} + %s, {MODULUS})
    WHERE id = %s
"""

plain, asynchronous, batch = (Consumer(Path.cwd().name) for _ in range(3))
for consumer in (plain, asynchronous, batch):
    consumer.on_start(ledger.open)


def entry(event):
    return event.amount, event.sequence, event.account


@plain.on
def book(event: AccountEvent, ctx):
    """It writes before it fails, so a failure that is not rolled back shows in the balance."""
    ctx.db.execute(_BOOK, entry(event))
    if event.kind == "slow":
        time.sleep(SLOW_SECONDS)
    check(event, ctx)


@asynchronous.on
async def book_asynchronously(event: AccountEvent, ctx):
    await ctx.db.execute(_BOOK, entry(event))
    if event.kind == "slow":
        await asyncio.sleep(SLOW_SECONDS)
    check(event, ctx)


@batch.on_batch
def book_batch(events: list[AccountEvent], ctx):
    ctx.db.cursor().executemany(_BOOK, map(entry, sound_events(events, ctx)))
