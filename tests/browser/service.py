"""A service for `towpath run`. It fails on a large order until the file `fixed` exists."""

import os
import time
from pathlib import Path

import towpath

FOLDER = Path(os.environ["SERVICE_FOLDER"])

consumer = towpath.Consumer(os.environ["SERVICE_CONSUMER"])


@consumer.on()
def invoice(event: dict, ctx: towpath.Context) -> None:
    time.sleep(event.get("takes", 0))
    if event["amount"] > 100 and not (FOLDER / "fixed").exists():
        raise LookupError(f"no tax rate for {event['order']}")
    (FOLDER / f"handled-{event['order']}").touch()
