"""The service that the chaos run gives to `towpath run`: one consumer for each kind of handler."""

import asyncio
import time
from pathlib import Path

import msgspec

from tests.chaos.ledger import Ledger
from tests.chaos.workload import CURED_HEADER
from towpath import Consumer, Reject

SLOW_SECONDS = 0.02

ledger = Ledger(Path.cwd())
plain, asynchronous, batch = (Consumer(Path.cwd().name) for _ in range(3))
for consumer in (plain, asynchronous, batch):
    consumer.on_start(ledger.open)


class AccountEvent(msgspec.Struct):
    number: int
    account: str
    sequence: int
    amount: int
    kind: str


def check(event, ctx):
    if event.kind == "plain" or ctx.header(CURED_HEADER):
        return
    if event.kind == "rejected":
        raise Reject("the account is closed")
    if event.kind == "failing" or (event.kind == "flaky" and ctx.attempt == 1):
        raise RuntimeError("a bug")


def apply(event):
    if event.kind == "slow":
        time.sleep(SLOW_SECONDS)
    ledger.note(event.number)


@plain.on
def handle(event: AccountEvent, ctx):
    check(event, ctx)
    apply(event)


@asynchronous.on
async def handle_asynchronously(event: AccountEvent, ctx):
    await asyncio.sleep(SLOW_SECONDS if event.kind == "slow" else 0)
    check(event, ctx)
    ledger.note(event.number)


def sound_events(events, ctx):
    """Names a rejected event, and leaves the runtime to find any other failure by bisecting."""
    for index, event in enumerate(events):
        try:
            check(event, ctx.records[index])
        except Reject as error:
            ctx.fail(index, error)
    return [event for index, event in enumerate(events) if index not in ctx.failed]


@batch.on_batch
def handle_batch(events: list[AccountEvent], ctx):
    for event in sound_events(events, ctx):
        apply(event)
