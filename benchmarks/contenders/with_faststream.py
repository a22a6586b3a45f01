"""FastStream, acknowledging after the handler: its default commits first, and can lose records."""

import asyncio

from faststream import AckPolicy, FastStream
from faststream.confluent import KafkaBroker, KafkaMessage

from benchmarks.contenders.work import LIBRDKAFKA, ORDERS, Event, decode, tally


async def decode_one(message: KafkaMessage) -> Event:
    return decode(message.body)


async def decode_all(message: KafkaMessage) -> list[Event]:
    return [decode(body) for body in message.body]


async def each(event: Event) -> None:
    tally.note(event)


async def batch(events: list[Event]) -> None:
    tally.note_all(events)


def main() -> None:
    # No log line, injection or second validation for each record.
    broker = KafkaBroker(
        ORDERS["bootstrap"],
        config=LIBRDKAFKA,
        logger=None,
        apply_types=False,
        serializer=None,
        allow_auto_create_topics=False,
    )
    subscription = {
        "group_id": ORDERS["group"],
        "auto_offset_reset": "earliest",
        "ack_policy": AckPolicy.NACK_ON_ERROR,
        "polling_interval": 0.02,
        "no_reply": True,
    }
    if ORDERS["handler"] == "batch":
        subscription |= {"batch": True, "max_records": ORDERS["batch_size"]}
        broker.subscriber(ORDERS["topic"], decoder=decode_all, **subscription)(batch)
    else:
        broker.subscriber(ORDERS["topic"], decoder=decode_one, **subscription)(each)
    asyncio.run(FastStream(broker, logger=None).run())
    tally.save()


if __name__ == "__main__":
    main()
