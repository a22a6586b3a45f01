"""Quix Streams, at least once, with no state."""

from quixstreams import Application
from quixstreams.models import Deserializer, SerializationContext

from benchmarks.contenders.work import LIBRDKAFKA, ORDERS, Event, decode, tally


class Events(Deserializer):
    def __call__(self, value: bytes, ctx: SerializationContext) -> Event:
        return decode(value)


def main() -> None:
    app = Application(
        broker_address=ORDERS["bootstrap"],
        consumer_group=ORDERS["group"],
        auto_offset_reset="earliest",
        commit_interval=1,
        consumer_poll_timeout=0.1,
        consumer_extra_config=LIBRDKAFKA,
        loglevel="WARNING",
    )
    app.dataframe(app.topic(ORDERS["topic"], value_deserializer=Events())).update(tally.note)
    app.run()
    tally.save()


if __name__ == "__main__":
    main()
