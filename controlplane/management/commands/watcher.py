import signal
from threading import Event
from typing import Any

from django.core.management.base import BaseCommand

from controlplane.keys.starting import require_keys
from controlplane.watcher import watch
from towpath.collector import tune_collector


class Command(BaseCommand):
    help = "Reads Kafka for the control plane: topics, offsets and dead letters."

    def handle(self, *args: Any, **options: Any) -> None:
        require_keys()
        stopping = Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        tune_collector()
        watch(stopping)
