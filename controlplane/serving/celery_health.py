"""Where Celery's processes show `health` that they are at work."""

from typing import Any

from celery import Celery, bootsteps, signals

from controlplane.serving import health

_EVERY_SECONDS = 2


class _WhileConsuming(bootsteps.StartStopStep):
    """Celery stops this step when it loses the broker, and starts it when it consumes again."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _entry: Any = None

    def start(self, parent: Any) -> None:
        self._entry = parent.timer.call_repeatedly(_EVERY_SECONDS, health.note, ("worker",))

    def stop(self, parent: Any) -> None:
        if self._entry:
            self._entry.cancel()

    shutdown = stop


def watch(app: Celery, part: str) -> None:
    if part == "worker":
        app.steps["consumer"].add(_WhileConsuming)
    else:
        signals.after_task_publish.connect(lambda **_: health.note("beat"), weak=False)
