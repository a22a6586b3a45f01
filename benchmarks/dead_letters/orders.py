"""Orders, and the dead letters that they become when a consumer fails on them."""

import json
import time
from random import Random
from typing import NamedTuple
from uuid import UUID

from towpath.wire.headers import Headers, Stamp

KEYS = 10_000
PARTITIONS = 8

_BEGAN = int(time.time() - 3600) * 1000
_LISTENER = "org.springframework.kafka.listener"
_CONTAINER = f"{_LISTENER}.KafkaMessageListenerContainer$ListenerConsumer"
_WRAPPER = f"{_LISTENER}.ListenerExecutionFailedException"
_THREW = "Listener method 'public void shop.billing.OrderListener.on(shop.Order)' threw exception"
_STEPS = (
    *("decorateException", "doInvokeOnMessage", "invokeOnMessage", "doInvokeRecordListener"),
    *("doInvokeWithRecords", "invokeRecordListener", "invokeListener", "invokeIfHaveRecords"),
    *("pollAndInvoke", "run"),
)
_CALLERS = (
    "shop.billing.OrderListener.on",
    "jdk.internal.reflect.DirectMethodHandleAccessor.invoke",
    "java.lang.reflect.Method.invoke",
    "org.springframework.aop.support.AopUtils.invokeJoinpointUsingReflection",
    "org.springframework.aop.framework.ReflectiveMethodInvocation.proceed",
    "org.springframework.transaction.interceptor.TransactionInterceptor.invoke",
    "org.springframework.messaging.handler.invocation.InvocableHandlerMethod.doInvoke",
    "org.springframework.messaging.handler.invocation.InvocableHandlerMethod.invoke",
    f"{_LISTENER}.adapter.KotlinAwareInvocableHandlerMethod.doInvoke",
    f"{_LISTENER}.adapter.HandlerAdapter.invoke",
    f"{_LISTENER}.adapter.MessagingMessageListenerAdapter.invokeHandler",
    f"{_LISTENER}.adapter.MessagingMessageListenerAdapter.invoke",
    f"{_LISTENER}.adapter.RecordMessagingMessageListenerAdapter.onMessage",
    f"{_LISTENER}.adapter.AbstractDelegatingMessageListenerAdapter.onMessage",
    f"{_CONTAINER}.lambda$doInvokeOnMessage$57",
    "io.micrometer.observation.Observation.observe",
)
CAUSES = (
    ("java.lang.IllegalStateException", "Prices.find", "No price for {sku} in order {order}"),
    ("shop.billing.LimitException", "Limits.check", "Customer {customer} is {total} over"),
    ("java.net.SocketTimeoutException", "Tax.quote", "Read timed out for event {event}"),
)


def _frames(*functions: str) -> str:
    files = (function.split(".")[-2].partition("$")[0] for function in functions)
    return "".join(
        f"\tat {function}({file}.java:{100 + len(function)})\n"
        for function, file in zip(functions, files, strict=True)
    )


_OUTER = _frames(*(f"{_CONTAINER}.{step}" for step in _STEPS), "java.lang.Thread.run")
_INNER = _frames(*_CALLERS)


class Order(NamedTuple):
    """As it stands on the source topic."""

    number: int
    name: str
    key: bytes
    value: bytes
    headers: Headers
    error_class: str
    error_message: str
    thrown_in: str

    @property
    def partition(self) -> int:
        return self.number % PARTITIONS

    @property
    def timestamp(self) -> int:
        return _BEGAN + self.number

    @property
    def offset(self) -> int:
        """On a topic that was filled from order 0 on."""
        return self.number // PARTITIONS

    def towpath_headers(self, topic: str) -> Headers:
        stamp = Stamp(
            reason="error",
            error_class=self.error_class,
            error_message=self.error_message,
            origin_topic=topic,
            origin_partition=self.partition,
            origin_offset=self.offset,
            origin_timestamp=self.timestamp,
        )
        return self.headers + stamp.as_headers()

    def spring_headers(self, topic: str) -> Headers:
        trace = (
            f"{_WRAPPER}: {_THREW}\n{_OUTER}Caused by: {self.error_class}: {self.error_message}\n"
            f"{_frames(self.thrown_in)}{_INNER}\t... 10 more\n"
        )
        facts = {
            "exception-fqcn": _WRAPPER.encode(),
            "exception-cause-fqcn": self.error_class.encode(),
            "exception-message": f"{_THREW}; {self.error_message}".encode(),
            "exception-stacktrace": trace.encode(),
            "original-topic": topic.encode(),
            "original-partition": self.partition.to_bytes(4),
            "original-offset": self.offset.to_bytes(8),
            "original-timestamp": self.timestamp.to_bytes(8),
            "original-timestamp-type": b"CreateTime",
            "original-consumer-group": b"billing",
        }
        return [*self.headers, *((f"kafka_dlt-{name}", value) for name, value in facts.items())]


def order(number: int) -> Order:
    """About 300 bytes of JSON, with ids of its own and an address to mask."""
    random = Random(number)
    event, customer = str(UUID(int=random.getrandbits(128))), f"cus-{random.randrange(KEYS)}"
    name, sku = f"ord-{1_000_000 + number}", f"SKU-{random.randrange(500)}"
    total = random.randrange(100, 50_000)
    value = {
        "eventId": event,
        "eventType": "OrderPlaced",
        "orderId": name,
        "customer": {"id": customer, "email": f"{customer}@example.com", "country": "NL"},
        "lines": [{"sku": sku, "quantity": 2, "cents": total}],
        "currency": "EUR",
        "channel": "web",
        "note": "Leave at the door",
    }
    error_class, function, message = random.choice(CAUSES)
    return Order(
        number,
        name,
        customer.encode(),
        json.dumps(value, separators=(",", ":")).encode(),
        [("__TypeId__", b"shop.Order")],
        error_class,
        message.format(sku=sku, order=name, customer=customer, total=total, event=event),
        f"shop.billing.{function}",
    )
