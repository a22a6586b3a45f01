"""No framework and no safety: the most that the Kafka client gives a Python program."""

import signal
import threading
from contextlib import closing

from confluent_kafka import Consumer

from benchmarks.contenders.work import LIBRDKAFKA, ORDERS, decode, note_delay, tally


def main() -> None:
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    # `consume` waits until it has all that it was asked for.
    handle, at_once = (note_delay, 1) if ORDERS["handler"] == "delay" else (tally.note, 1000)
    settings = {
        **LIBRDKAFKA,
        "bootstrap.servers": ORDERS["bootstrap"],
        "group.id": ORDERS["group"],
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 500,
    }
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([ORDERS["topic"]])
        while not stopping.is_set():
            for message in consumer.consume(at_once, 0.02):
                handle(decode(message.value()))
    tally.save()


if __name__ == "__main__":
    main()
