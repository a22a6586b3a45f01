"""Spring dead letters from twelve causes, whose messages differ in every record."""

import json
import struct
from datetime import UTC, datetime
from random import Random
from uuid import UUID

from dlq.records import Record

# Some pairs differ only in their class, only in their frame, or only in their message.
CAUSES = [
    ("java.lang.IllegalStateException", "Orders.load", "Order {n} not found"),
    ("java.lang.IllegalStateException", "Orders.load", "Order {n} is locked by {uuid}"),
    ("java.lang.IllegalStateException", "Refunds.load", "Order {n} not found"),
    ("java.util.NoSuchElementException", "Orders.load", "Order {n} not found"),
    ("java.net.ConnectException", "Rates.fetch", "Connection refused: /10.0.{b}.{b}:{n}"),
    ("java.lang.NumberFormatException", "Amounts.parse", 'For input string: "{name}"'),
    ("com.shop.ExpiredException", "Quotes.check", "Quote q-{hex} expired at {time}"),
    ("com.shop.LimitException", "Limits.check", "{n}.{b} EUR is over the limit of {name}@a.test"),
    ("java.lang.ClassCastException", "Routes.pick", "No route for com.shop.Parcel@{hex}"),
    ("java.lang.IllegalArgumentException", "Users.save", "Bad User(id={n}, name={name} {name})"),
    (
        "org.postgresql.util.PSQLException",
        "Orders.save",
        'ERROR: duplicate key value violates unique constraint "orders_pkey"\n'
        "  Detail: Key (id)=({uuid}) already exists.",
    ),
    (
        "org.postgresql.util.PSQLException",
        "Orders.save",
        'ERROR: duplicate key value violates unique constraint "orders_ref"\n'
        "  Detail: Key (id)=({name}) already exists.",
    ),
]
_WRAPPER = "org.springframework.kafka.listener.ListenerExecutionFailedException"
_CONTAINER = "".join(
    "\tat org.springframework.kafka.listener.KafkaMessageListenerContainer$ListenerConsumer"
    f".step{step}(KafkaMessageListenerContainer.java:{2000 + 37 * step})\n"
    for step in range(25)
)


def spring_letters(number, group="orders", seed=0):
    random = Random(seed)
    for offset in range(number):
        error_class, method, message = CAUSES[offset % len(CAUSES)]
        order = random.randrange(10 ** random.randint(1, 12))
        message = message.format(
            n=order,
            b=random.randrange(256),
            uuid=UUID(int=random.getrandbits(128)),
            hex=f"{random.getrandbits(32):08x}",
            name="".join(random.choices("abcdefghijklmnopqrstuvwxyz", k=7)),
            time=f"{datetime.fromtimestamp(random.getrandbits(31), UTC):%a %b %d %T %Z %Y}",
        )
        trace = (
            f"{_WRAPPER}: Listener method threw exception\n{_CONTAINER}"
            f"Caused by: {error_class}: {message}\n"
            f"\tat com.shop.{method}({method.partition('.')[0]}.java:42)\n"
            "\tat com.shop.Listener.on(Listener.java:17)\n\t... 23 more\n"
        )
        headers = {
            "original-topic": b"orders",
            "original-partition": struct.pack(">i", offset % 8),
            "original-offset": struct.pack(">q", offset),
            "original-consumer-group": group.encode(),
            "exception-fqcn": _WRAPPER.encode(),
            "exception-cause-fqcn": error_class.encode(),
            "exception-message": f"Listener method threw exception; {message}".encode(),
            "exception-stacktrace": trace.encode(),
        }
        value = {"eventId": f"e-{offset}", "eventType": "order.placed", "order": order}
        yield Record(
            f"customer-{offset % 10_000}".encode(),
            json.dumps(value).encode(),
            [(f"kafka_dlt-{name}", content) for name, content in headers.items()],
        )
