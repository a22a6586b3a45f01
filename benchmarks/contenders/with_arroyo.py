"""Arroyo. Its auto commit is at least once: it sends only the offsets of finished records."""

import signal
import time

from arroyo.backends.kafka import KafkaConsumer, build_kafka_consumer_configuration
from arroyo.processing import StreamProcessor
from arroyo.processing.strategies import (
    BatchStep,
    CommitOffsets,
    ProcessingStrategy,
    ProcessingStrategyFactory,
    RunTask,
    RunTaskInThreads,
)
from arroyo.types import Commit, Message, Topic

from benchmarks.contenders.work import IO_SECONDS, LIBRDKAFKA, ORDERS, decode, tally


def each(message: Message) -> None:
    tally.note(decode(message.payload.value))


def batch(message: Message) -> None:
    tally.note_all([decode(record.payload.value) for record in message.payload])


def wait(message: Message) -> None:
    event = decode(message.payload.value)
    time.sleep(IO_SECONDS)
    tally.note(event)


class Steps(ProcessingStrategyFactory):
    def create_with_partitions(self, commit: Commit, partitions: object) -> ProcessingStrategy:
        last = CommitOffsets(commit)
        if ORDERS["handler"] == "batch":
            return BatchStep(1000, 0.02, RunTask(batch, last))
        if ORDERS["handler"] == "wait":
            return RunTaskInThreads(wait, ORDERS["threads"], ORDERS["pending"], last)
        return RunTask(each, last)


def main() -> None:
    settings = build_kafka_consumer_configuration(
        {},
        ORDERS["group"],
        bootstrap_servers=[ORDERS["bootstrap"]],
        enable_auto_commit=True,
    )
    settings |= {**LIBRDKAFKA, "auto.commit.interval.ms": 500, "heartbeat.interval.ms": 500}
    processor = StreamProcessor(KafkaConsumer(settings), Topic(ORDERS["topic"]), Steps())
    signal.signal(signal.SIGTERM, lambda *_: processor.signal_shutdown())
    processor.run()
    tally.save()


if __name__ == "__main__":
    main()
