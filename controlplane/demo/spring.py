"""Failures as Spring Kafka writes them, for the shop's stand-ins for Java services."""

import json
import struct
from dataclasses import dataclass
from typing import Any

from confluent_kafka import Message

_LISTENER_FAILED = "org.springframework.kafka.listener.ListenerExecutionFailedException"
_CONTAINER = "org.springframework.kafka.listener.KafkaMessageListenerContainer$ListenerConsumer"
_ADAPTER = "org.springframework.kafka.listener.adapter.MessagingMessageListenerAdapter"
_FRAMEWORK = (
    f"{_ADAPTER}.invokeHandler(MessagingMessageListenerAdapter.java:478)",
    f"{_CONTAINER}.doInvokeOnMessage(KafkaMessageListenerContainer.java:2863)",
    f"{_CONTAINER}.pollAndInvoke(KafkaMessageListenerContainer.java:1506)",
    "java.base/java.lang.Thread.run(Thread.java:1583)",
)
_ON_PAYMENT = "com.example.settlement.PaymentListener.onPayment(PaymentListener.java:38)"
_KNOWN_TO_THE_LISTENER = ("id", "order_id", "amount", "currency", "card_number")

Payment = dict[str, Any]


@dataclass(frozen=True)
class Thrown:
    name: str
    message: str
    """With fields of the payment in braces."""
    frames: tuple[str, ...]

    def trace(self, payment: Payment) -> str:
        return "\n".join(
            (
                f"{_LISTENER_FAILED}: Listener method threw exception",
                *(f"\tat {frame}" for frame in _FRAMEWORK),
                f"Caused by: {self.name}: {self.message.format_map(payment)}",
                *(f"\tat {frame}" for frame in self.frames),
                f"\t... {len(_FRAMEWORK)} more",
            )
        )


TIMEOUT = Thrown(
    "java.net.SocketTimeoutException",
    "Read timed out",
    (
        "java.base/sun.nio.ch.NioSocketImpl.timedRead(NioSocketImpl.java:278)",
        "org.springframework.web.client.RestTemplate.doExecute(RestTemplate.java:900)",
        "com.example.settlement.AcquirerClient.submit(AcquirerClient.java:71)",
        _ON_PAYMENT,
    ),
)
DUPLICATE = Thrown(
    "org.postgresql.util.PSQLException",
    'ERROR: duplicate key value violates unique constraint "settlement_pkey"\n'
    "  Detail: Key (payment_id)=({id}) already exists.",
    (
        "org.postgresql.jdbc.PgPreparedStatement.executeUpdate(PgPreparedStatement.java:155)",
        "org.springframework.jdbc.core.JdbcTemplate.update(JdbcTemplate.java:970)",
        "com.example.settlement.SettlementRepository.insert(SettlementRepository.java:54)",
        _ON_PAYMENT,
    ),
)
NO_ACQUIRER = Thrown(
    "com.example.settlement.NoAcquirerException",
    "No acquirer takes card {card_number} for order {order_id}",
    ("com.example.settlement.Routing.acquirerFor(Routing.java:112)", _ON_PAYMENT),
)
NO_SCORE = Thrown(
    "java.lang.NullPointerException",
    'Cannot invoke "com.example.fraud.Score.value()" because "score" is null',
    ("com.example.fraud.FraudListener.check(FraudListener.java:29)",),
)


def dead_letter(source: "Message[Any, Any]", group: str, thrown: Thrown) -> dict[str, Any]:
    """What the recoverer produces: the listener's object written again, so the fields that its
    class does not know are gone."""
    payment = json.loads(source.value() or b"{}")
    kept = {name: payment.get(name) for name in _KNOWN_TO_THE_LISTENER}
    headers = [
        *dict(source.headers() or ()).items(),
        ("__TypeId__", b"com.example.settlement.Payment"),
        *failure_headers(source, group, thrown, prefix="kafka_dlt-"),
    ]
    return {"key": source.key(), "value": json.dumps(kept).encode(), "headers": headers}


def retried(message: "Message[Any, Any]", group: str, attempt: int) -> dict[str, Any]:
    """What `@RetryableTopic` sends to the next hop. Only the first failure names the origin."""
    headers = list(dict(message.headers() or ()).items())
    if attempt == 1:
        headers += failure_headers(message, group, NO_SCORE, prefix="kafka_")
    headers.append(("retry_topic-attempts", struct.pack(">i", attempt + 1)))
    return {"key": message.key(), "value": message.value(), "headers": headers}


def failure_headers(
    source: "Message[Any, Any]", group: str, thrown: Thrown, *, prefix: str
) -> list[tuple[str, bytes]]:
    payment = json.loads(source.value() or b"{}")
    facts = {
        "original-topic": (source.topic() or "").encode(),
        "original-partition": struct.pack(">i", source.partition()),
        "original-offset": struct.pack(">q", source.offset()),
        "original-timestamp": struct.pack(">q", source.timestamp()[1]),
        "original-timestamp-type": b"CreateTime",
        "exception-fqcn": _LISTENER_FAILED.encode(),
        "exception-cause-fqcn": thrown.name.encode(),
        "exception-message": f"Listener failed; {thrown.message.format_map(payment)}".encode(),
        "exception-stacktrace": thrown.trace(payment).encode(),
    }
    headers = [(prefix + name, value) for name, value in facts.items()]
    return [*headers, ("kafka_dlt-original-consumer-group", group.encode())]
