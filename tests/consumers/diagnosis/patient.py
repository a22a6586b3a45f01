"""A service that is healthy until a file appears, and then has the ailment that the file names."""

import os
import time
from pathlib import Path

from towpath import Consumer
from towpath.runtime import commits

consumer = Consumer(os.environ["TOWPATH_CONSUMER"])
ailment_file = Path(os.environ["AILMENT_FILE"])


@consumer.on()
def handle(event, ctx):
    match ailment_file.read_text() if ailment_file.exists() else None:
        case "computes":
            done = time.monotonic() + 0.3
            while time.monotonic() < done:
                pass
        case "waits":
            time.sleep(0.3)
        case "is refused":
            raise ConnectionRefusedError
        case "fails at first" if ctx.attempt == 1:
            raise ValueError
        case "cannot commit":
            commits.topic_mark = lambda *_: "x" * 5000  # The broker refuses metadata this long.
        case "hangs" if ctx.partition == 1:
            time.sleep(600)
    time.sleep(0.02)
