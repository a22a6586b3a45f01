"""The card provider, the mail service and the rest are not real. A call only takes their time."""

import asyncio
import random
import time


def call(typical_ms: float, request: object) -> None:
    time.sleep(_seconds(typical_ms))


async def call_async(typical_ms: float, request: object) -> None:
    await asyncio.sleep(_seconds(typical_ms))


def _seconds(typical_ms: float) -> float:
    return random.triangular(0.5, 1.5) * typical_ms / 1000
