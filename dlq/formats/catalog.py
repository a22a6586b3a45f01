"""Every format that Towpath recognises."""

from dlq.formats.description import Decoder, Format, decimal, int32, int64, text
from towpath.wire.headers import PREFIX

Facts = dict[str, tuple[str, Decoder]]


def _place(prefix: str) -> Facts:
    return {
        f"{prefix}topic": ("origin_topic", text),
        f"{prefix}partition": ("origin_partition", decimal),
        f"{prefix}offset": ("origin_offset", decimal),
    }


def _spring(prefix: str) -> Facts:
    return {
        f"{prefix}original-topic": ("origin_topic", text),
        f"{prefix}original-partition": ("origin_partition", int32),
        f"{prefix}original-offset": ("origin_offset", int64),
        f"{prefix}original-timestamp": ("origin_timestamp", int64),
        f"{prefix}exception-cause-fqcn": ("error_class", text),
        f"{prefix}exception-fqcn": ("error_class", text),
        f"{prefix}exception-message": ("error_message", text),
        f"{prefix}exception-stacktrace": ("error_traceback", text),
    }


def _spring_kafka(prefix: str) -> Facts:
    return {
        **_spring(prefix),
        f"{prefix}key-exception-fqcn": ("error_class", text),
        f"{prefix}key-exception-message": ("error_message", text),
        f"{prefix}key-exception-stacktrace": ("error_traceback", text),
        "kafka_dlt-original-consumer-group": ("group", text),
    }


def _spring_undecodable(prefix: str) -> dict[str, tuple[bytes, ...]]:
    names = ("exception-fqcn", "exception-cause-fqcn", "key-exception-fqcn")
    return {prefix + name: (b".DeserializationException",) for name in names}


def _smallrye(prefix: str) -> Facts:
    return {
        **_place(prefix),
        f"{prefix}cause-class-name": ("error_class", text),
        f"{prefix}exception-class-name": ("error_class", text),
        f"{prefix}cause": ("error_message", text),
        f"{prefix}reason": ("error_message", text),
    }


def _karafka(prefix: str) -> Facts:
    return {
        **_place(prefix),
        f"{prefix}consumer_group": ("group", text),
        f"{prefix}attempts": ("attempts", decimal),
    }


def _attempts_before(value: bytes) -> int | None:
    """Spring numbers the attempt that is to come."""
    coming = int32(value)
    return coming - 1 if coming else None


def _connector_group(value: bytes) -> str:
    return f"connect-{value.decode(errors='replace')}"


_SPRING_HEADERS = ("kafka_dlt-*", "springDeserializerException*", "kafka_deliveryAttempt")
_SMALLRYE_HEADERS = ("dead-letter-*", "delayed-retry-*", "deserialization-failure-*")
_SMALLRYE_UNDECODABLE = {"deserialization-failure-reason": (b"",)}

# `Stamp` itself reads and strips our headers.
TOWPATH = Format(
    "towpath",
    "Towpath",
    marks=(f"{PREFIX}reason", f"{PREFIX}error-class"),
    facts={},
    strip=(),
    keeps="record",
)
UNKNOWN = Format("unknown", "Unknown", marks=(), facts={}, strip=(), keeps="record")

SPRING = Format(
    "spring",
    "Spring Kafka",
    marks=("kafka_dlt-original-topic", "kafka_dlt-exception-fqcn"),
    facts={**_spring_kafka("kafka_dlt-"), "kafka_deliveryAttempt": ("attempts", int32)},
    strip=_SPRING_HEADERS,
    keeps="nothing",
    undecodable=_spring_undecodable("kafka_dlt-"),
)
SPRING_RETRYABLE = Format(
    "spring-retryable",
    "Spring Kafka @RetryableTopic",
    marks=("kafka_original-topic", "kafka_exception-fqcn"),
    facts={**_spring_kafka("kafka_"), "retry_topic-attempts": ("attempts", _attempts_before)},
    strip=(
        *_SPRING_HEADERS,
        *("retry_topic-*", "kafka_original-*", "kafka_exception-*", "kafka_key-exception-*"),
    ),
    keeps="nothing",
    undecodable=_spring_undecodable("kafka_"),
    hop_suffix=r"-retry(-[0-9]+)?|-dlt",
)
SPRING_CLOUD_STREAM = Format(
    "spring-cloud-stream",
    "Spring Cloud Stream",
    marks=("x-original-timestamp-type", "x-exception-fqcn"),
    facts=_spring("x-"),
    strip=(*_spring("x-"), "x-original-timestamp-type"),
    keeps="nothing",
)
CONNECT = Format(
    "connect",
    "Kafka Connect",
    marks=("__connect.errors.topic", "__connect.errors.stage"),
    facts={
        **_place("__connect.errors."),
        "__connect.errors.connector.name": ("group", _connector_group),
        "__connect.errors.exception.class.name": ("error_class", text),
        "__connect.errors.exception.message": ("error_message", text),
        "__connect.errors.exception.stacktrace": ("error_traceback", text),
    },
    strip=("__connect.errors.*",),
    keeps="record",
    undecodable={"__connect.errors.stage": (b"_CONVERTER",)},
)
STREAMS = Format(
    "streams",
    "Kafka Streams",
    marks=("__streams.errors.exception", "__streams.errors.offset"),
    facts={
        **_place("__streams.errors."),
        "__streams.errors.exception": ("error_class", text),
        "__streams.errors.message": ("error_message", text),
        "__streams.errors.stacktrace": ("error_traceback", text),
    },
    strip=("__streams.errors.*",),
    keeps="record",
)
SHARE_GROUP = Format(
    "share-group",
    "Kafka share group",
    marks=("__dlq.errors.topic", "__dlq.errors.group"),
    facts={
        **_place("__dlq.errors."),
        "__dlq.errors.group": ("group", text),
        "__dlq.errors.message": ("error_message", text),
        "__dlq.errors.delivery.count": ("attempts", decimal),
    },
    strip=("__dlq.errors.*",),
    keeps="value",
)
SMALLRYE = Format(
    "smallrye",
    "SmallRye",
    marks=("dead-letter-topic", "dead-letter-exception-class-name"),
    facts=_smallrye("dead-letter-"),
    strip=_SMALLRYE_HEADERS,
    keeps="nothing",
    undecodable=_SMALLRYE_UNDECODABLE,
    prepends=True,
)
SMALLRYE_RETRY = Format(
    "smallrye-retry",
    "SmallRye delayed retry",
    marks=("delayed-retry-topic", "delayed-retry-exception-class-name"),
    facts={
        **_smallrye("delayed-retry-"),
        "delayed-retry-original-timestamp": ("origin_timestamp", decimal),
        "delayed-retry-count": ("attempts", decimal),
    },
    strip=_SMALLRYE_HEADERS,
    keeps="nothing",
    undecodable=_SMALLRYE_UNDECODABLE,
    prepends=True,
)
SMALLRYE_DECODING = Format(
    "smallrye-decoding",
    "SmallRye deserialization failure",
    marks=("deserialization-failure-reason",),
    facts={
        "deserialization-failure-topic": ("origin_topic", text),
        "deserialization-failure-cause": ("error_message", text),
        "deserialization-failure-reason": ("error_message", text),
    },
    strip=_SMALLRYE_HEADERS,
    keeps="nothing",
    undecodable=_SMALLRYE_UNDECODABLE,
    prepends=True,
    yields=True,
)
# Karafka's piping writes the same names, all but the attempts.
KARAFKA = Format(
    "karafka",
    "Karafka Pro",
    marks=("source_attempts",),
    facts=_karafka("source_"),
    strip=(*_karafka("source_"), "source_trace_id"),
    keeps="record",
)
KARAFKA_2_4 = Format(
    "karafka-2.4",
    "Karafka Pro 2.4",
    marks=("original_attempts",),
    facts=_karafka("original_"),
    strip=(*_karafka("original_"), "original_key"),
    keeps="value",
)
ARROYO = Format(
    "arroyo",
    "Arroyo",
    marks=("original_offset",),
    facts={
        "original_partition": ("origin_partition", decimal),
        "original_offset": ("origin_offset", decimal),
    },
    strip=("original_partition", "original_offset"),
    keeps="record",
    yields=True,
)
WATERMILL = Format(
    "watermill",
    "Watermill",
    marks=("reason_poisoned",),
    facts={"topic_poisoned": ("origin_topic", text), "reason_poisoned": ("error_message", text)},
    strip=("reason_poisoned", "topic_poisoned", "handler_poisoned", "subscriber_poisoned"),
    keeps="value",
)

FORMATS = {
    each.name: each
    for each in (
        *(TOWPATH, SPRING, SPRING_RETRYABLE, SPRING_CLOUD_STREAM, CONNECT, STREAMS, SHARE_GROUP),
        *(SMALLRYE, SMALLRYE_RETRY, SMALLRYE_DECODING, KARAFKA, KARAFKA_2_4, ARROYO, WATERMILL),
        UNKNOWN,
    )
}
