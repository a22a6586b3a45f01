"""What a consumer is: the one model behind the form, the API, the file, the review and the runtime.

The model refuses only what cannot be understood. What is understood but unsafe is for the review
to say, so that a team can see why. `None` means "not stated".
"""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from towpath import client_defaults as clients
from towpath import names

Mode = Literal["managed", "observed"]
Effect = Literal["none", "database", "external"]
Profile = Literal["safe-business", "low-latency", "high-throughput"]
AckMode = Literal["manual", "record", "batch", "partition", "transactional", "auto"]
Client = Literal["java", "spring", "librdkafka"]
Rebalancing = Literal["cooperative", "eager", "kip-848"]
PayloadFormat = Literal["json", "bytes", "cloudevents", "avro", "protobuf", "json-schema"]
IdempotencyStrategy = Literal["none", "natural", "inbox", "version", "idempotency-key"]
OrderScope = Literal["partition", "key", "none"]
GapPolicy = Literal["park-key-and-alert", "stop-partition", "continue-and-report"]
RetryStrategy = Literal["blocking", "retry-topics"]
BatchPolicy = Literal["dead-letter-and-continue", "stop-at-failure", "retry-all"]

_ONE_LINE = r"^[^\x00-\x1f]*$"
Name = Annotated[str, AfterValidator(names.check_name)]
Topic = Annotated[str, AfterValidator(names.check_topic)]
Line = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=_ONE_LINE)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]
Link = Annotated[str, StringConstraints(max_length=1000, pattern=r"^https?://[^\s\x00]+$")]
Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
Milliseconds = Annotated[int, Field(ge=1, le=86_400_000)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86_400)]

PROFILES: dict[Profile, dict[str, int]] = {
    "safe-business": {
        "maxPollRecords": 200,
        "maxPollIntervalMs": 300_000,
        "fetchMinBytes": 1,
        "fetchMaxWaitMs": 100,
    },
    "low-latency": {
        "maxPollRecords": 50,
        "maxPollIntervalMs": 120_000,
        "fetchMinBytes": 1,
        "fetchMaxWaitMs": 50,
    },
    "high-throughput": {
        "maxPollRecords": 1000,
        "maxPollIntervalMs": 600_000,
        "fetchMinBytes": 65_536,
        "fetchMaxWaitMs": 500,
    },
}

_RETRY_SLACK_SECONDS = 300

FOR_PEOPLE = {
    *("description", "owner", "observability", "max_pause_minutes", "mask", "assumed", "answers"),
    *("instances", "downstream_capacity", "handler_p99_ms", "purge_after_days", "show_only"),
    "replay",
}
"""The fields that make no difference to a runtime."""


class Section(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        extra="forbid",
        frozen=True,
    )


class Owner(Section):
    team: Name | None = None
    """The team that is paged for this consumer and may change it."""
    contact: Line | None = None
    """Where on-call reaches the team: a channel, an address or a rota."""
    runbook: Link | None = None
    """What on-call opens first when this consumer is in trouble."""


class Payload(Section):
    """A place in a record is a dotted path into the payload, or `header:NAME`."""

    format: PayloadFormat = "json"
    """How a record's value is decoded. What cannot be decoded is dead-lettered."""
    event_id: Line | None = None
    """Where the event's id is, if not in `eventId`. It is what makes a redelivery recognisable."""
    event_type: Line | None = None
    """Where the event's type is, if not in `eventType`. It chooses the handler."""
    event_version: Line | None = None
    """Where the version of the event's schema is, as a whole number."""
    min_version: Count | None = None
    """The oldest schema version that the handlers understand."""
    tombstones: Literal["dead-letter", "skip", "handle"] = "dead-letter"
    """What becomes of a record with no value."""
    unknown_types: Literal["dead-letter", "skip"] = "dead-letter"
    """What becomes of an event type that has no handler."""
    old_versions: Literal["dead-letter", "skip"] = "dead-letter"
    """What becomes of an event older than `minVersion`."""


class Idempotency(Section):
    strategy: IdempotencyStrategy | None = None
    """What makes a second delivery harmless. Every consumer gets second deliveries."""
    processed_message_table: bool = False
    """Adds the inbox to another strategy."""
    identify_by_origin: bool = False
    """Knows an event without an id by its topic, partition and offset. A copy that the producer
    sent twice then counts as two events."""
    retention_days: Annotated[float, Field(gt=0, le=36_500)] = 35
    """How long the inbox remembers. Keep it above the age of anything that may be replayed."""

    @model_validator(mode="before")
    @classmethod
    def _read_long_spelling(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("strategy") == "aggregate-version-upsert":
            return {**data, "strategy": "version"}
        return data

    @property
    def has_inbox(self) -> bool:
        return self.strategy == "inbox" or self.processed_message_table


class Ordering(Section):
    key: Line | None = None
    """What the Kafka key holds. Naming it keeps each key's records in order."""
    scope: OrderScope | None = None
    """What is handled one at a time: a key if `key` is named, otherwise a partition."""
    sequence_field: Line | None = None
    """Where a number is that rises by one with each event of a key."""
    gap_policy: GapPolicy = "park-key-and-alert"
    """What happens to a key's later events while an earlier one is missing."""
    first_sequence: Annotated[int, Field(ge=0, le=2**62)] | None = None
    """The number of every key's first event. Unset, a key starts at the first that is seen."""
    max_parked: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    """With this many records parked, a partition stops at the next that would be."""

    @property
    def effective_scope(self) -> OrderScope:
        return self.scope or ("key" if self.key or self.sequence_field else "partition")

    @property
    def is_declared(self) -> bool:
        return self.scope != "none" and bool(self.scope or self.key or self.sequence_field)


class ErrorHandling(Section):
    retry_strategy: RetryStrategy = "blocking"
    """Blocking retries keep order. Retry topics let later records pass a failing one."""
    max_attempts: Annotated[int, Field(ge=1, le=1000)] = 3
    """Tries in all, the first included, before a record is dead-lettered."""
    backoff_ms: Milliseconds = 1000
    """The wait before the second attempt."""
    backoff_multiplier: Annotated[float, Field(ge=1, le=100)] = 2
    """How much longer each wait is than the one before."""
    max_backoff_ms: Milliseconds = 60_000
    """The longest wait between two attempts."""
    dlt_topic: Topic | None = None
    """Where records go that keep failing. A managed consumer's default is `NAME.dlt`."""
    dlt_owner: Name | None = None
    """The team that triages the dead letters, if not the owner."""
    batch_policy: BatchPolicy = "dead-letter-and-continue"
    """What happens to the rest of a batch when one of its records fails."""
    outage_limit_seconds: Seconds = 3600
    """How long a lone record may look like an outage before it is dead-lettered."""

    def delay_ms(self, failures: int) -> int:
        """The wait after a record's nth failure."""
        growth = self.backoff_multiplier ** min(failures - 1, 100)
        return int(min(self.backoff_ms * growth, max(self.max_backoff_ms, self.backoff_ms)))

    @property
    def waits_ms(self) -> int:
        """How long a record that keeps failing waits, in all."""
        return sum(map(self.delay_ms, range(1, self.max_attempts)))


class Replays(Section):
    allow_repair: bool = False
    """Whether a dead letter's payload may be edited before it is replayed."""
    topic: Topic | None = None
    """A topic that only this observed consumer reads, for its replays. Unset, they go to the
    original topic, where every other group receives them too."""
    retry_horizon_seconds: Seconds | None = None
    """The longest that an observed consumer's retries take. A replayed record counts as consumed
    only after it. Unset, it is five minutes more than the waits on its retry topics."""


class Limits(Section):
    in_flight_records: Count = 40_000
    """Fetching pauses while a process holds this many unsettled records."""
    in_flight_bytes: Count = 64 * 1024 * 1024
    """Fetching pauses while a process holds this many unsettled bytes."""
    records_per_second: Annotated[float, Field(gt=0, le=10_000_000)] | None = None
    """The most records that one process handles in a second."""
    stuck_after_seconds: Seconds = 60
    """A handler call that takes longer is reported as stuck, with its record."""


class Observability(Section):
    lag_alert_seconds: Seconds = 300
    """How old the oldest unhandled record may get before the consumer counts as behind."""
    dlt_alert: bool = True
    """Whether new dead letters alert the owner."""
    rebalance_alert: bool = True
    """Whether a rebalance storm alerts the owner."""


class Definition(Section):
    name: Name
    """What the consumer is called in Towpath, and in `Consumer(name)` in its code."""
    description: Line | None = None
    """What it does, for someone who meets it at night."""
    mode: Mode = "managed"
    """Managed consumers run on Towpath's runtime. Observed ones run elsewhere."""
    client: Client | None = None
    """What an observed consumer is built on. Settings left out take that client's defaults."""
    cluster: Name | None = None
    """The Kafka cluster that it reads."""
    topics: Annotated[tuple[Topic, ...], Field(max_length=100)] = ()
    """The topics that it reads. A file may say `topic` for one."""
    group_id: Annotated[str, StringConstraints(max_length=255, pattern=_ONE_LINE)] = ""
    """Kafka keeps progress under this id: a new id starts over."""
    owner: Owner = Owner()

    effect: Effect | None = None
    """What handling a record changes. It decides what a duplicate or a loss would cost."""
    loss_tolerable: bool = False
    """Whether records may be lost in a crash, as with sampled telemetry."""
    auto_commit: bool | None = None
    """Commits on a timer, handled or not: a crash loses records."""
    ack_mode: AckMode = "manual"
    """When settled offsets are committed. `manual` does it in the background, without waiting."""
    auto_offset_reset: Literal["earliest", "latest", "none"] = "earliest"
    """Where a group with no committed offset starts."""
    isolation_level: Literal["read_committed", "read_uncommitted"] = "read_committed"
    """Whether records of aborted transactions are hidden."""

    profile: Profile = "safe-business"
    """The source of the poll and fetch settings that are not stated."""
    max_poll_records: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The most records in one batch."""
    max_poll_interval_ms: Milliseconds | None = None
    """How long the group waits for a member that has stopped polling."""
    fetch_min_bytes: Annotated[int, Field(ge=1, le=100_000_000)] | None = None
    """How much the broker gathers before it answers a fetch."""
    fetch_max_wait_ms: Annotated[int, Field(ge=1, le=30_000)] | None = None
    """How long the broker may take to gather it."""
    session_timeout_ms: Annotated[int, Field(ge=1, le=3_600_000)] = 45_000
    """How long a dead instance keeps its partitions."""
    heartbeat_interval_ms: Annotated[int, Field(ge=1, le=3_600_000)] | None = None
    """How often an instance shows that it lives. Unset, it follows the session timeout."""
    rebalancing: Rebalancing = "cooperative"
    """How partitions move between instances. Use `eager` to take over a running eager group."""
    static_membership: bool = False
    """Lets an instance restart within the session timeout and keep its partitions."""

    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 1
    """Handler calls at once in a process when managed; consumer threads when observed."""
    instances: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The most processes that run at once. With concurrency, it sets the load downstream."""
    downstream_capacity: Count | None = None
    """How many calls at once the database or service behind the handler can take."""
    handler_p99_ms: Annotated[float, Field(gt=0, le=86_400_000)] | None = None
    """The time within which 99% of records are handled. Deadlines are checked against it."""
    shutdown_grace_seconds: Seconds = 25
    """How long a stopping instance may take. Keep it below the time at which it is killed."""
    max_pause_minutes: Annotated[int, Field(ge=1, le=43_200)] = 240
    """The furthest that a pause's deadline may lie ahead."""

    payload: Payload = Payload()
    idempotency: Idempotency = Idempotency()
    ordering: Ordering = Ordering()
    error_handling: ErrorHandling = ErrorHandling()
    replay: Replays = Replays()
    limits: Limits = Limits()
    observability: Observability = Observability()

    mask: Annotated[tuple[Line, ...], Field(max_length=200)] = ()
    """Payload paths, or `header:NAME`, whose values are hidden wherever dead letters are shown."""
    purge_after_days: Annotated[int, Field(ge=1, le=3650)] = 30
    """How long a dead letter's payload is kept once it is resolved, discarded or superseded."""
    show_only: Annotated[tuple[Line, ...], Field(max_length=200)] = ()
    """If any are listed, every other payload path and `header:NAME` is masked."""
    assumed: Annotated[tuple[Line, ...], Field(max_length=100)] = ()
    """Settings that were not stated but taken from a default. Remove each once it is confirmed."""
    answers: Annotated[dict[Name, Text], Field(max_length=100)] = {}
    """Answers to the review's questions, by rule. One that starts with "no" is a warning."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {key: value for key, value in data.items() if value is not None}
        if "topic" in data:
            if "topics" in data:
                raise ValueError("give either `topic` or `topics`, not both")
            topic = data.pop("topic")
            data["topics"] = topic if isinstance(topic, list) else [topic]
        if data.get("ackMode") == "auto":
            data.setdefault("autoCommit", True)
        if data.get("mode") == "observed":
            data = clients.with_defaults(data)
        if "ackMode" not in data and clients.is_true(data.get("autoCommit")):
            data["ackMode"] = "auto"
        return data

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.is_managed and not (self.topics and self.group_id):
            raise ValueError("a managed consumer needs `topic` and `groupId`")
        if self.is_managed and self.client:
            raise ValueError("`client` is for `mode: observed`; a managed consumer runs on ours")
        if self.is_managed and self.replay.topic:
            raise ValueError("`replay.topic` is for `mode: observed`; a managed one has its own")
        if self.ack_mode == "auto" and not self.auto_commit:
            raise ValueError("`ackMode: auto` contradicts `autoCommit: false`; change one")
        topics = [*self.topics, *self.own_topics]
        if twice := next((topic for topic in topics if topics.count(topic) > 1), None):
            raise ValueError(
                f"the topic {twice} is named twice: source, retry, replay and dead-letter "
                "topics must all differ"
            )
        return self

    def as_data(self) -> dict[str, Any]:
        """The JSON form that `model_validate` reads back. Defaults are spelt out, so a stored
        definition keeps its meaning if a default changes."""
        return self.model_dump(mode="json", exclude_none=True)

    def as_brief_data(self) -> dict[str, Any]:
        """What a runtime needs, where it differs from the defaults. One that predates a key can
        read this, unless the key is in use."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude=FOR_PEOPLE)

    @property
    def is_managed(self) -> bool:
        return self.mode == "managed"

    @property
    def needs_tables(self) -> bool:
        """Whether the runtime keeps state in the service's database."""
        return self.idempotency.has_inbox or bool(self.ordering.sequence_field)

    @property
    def batch_size(self) -> int:
        return self.max_poll_records or PROFILES[self.profile]["maxPollRecords"]

    @property
    def poll_interval_ms(self) -> int:
        default = max(PROFILES[self.profile]["maxPollIntervalMs"], self.session_timeout_ms)
        return self.max_poll_interval_ms or default

    @property
    def heartbeat_ms(self) -> int:
        return self.heartbeat_interval_ms or max(1, min(3000, self.session_timeout_ms // 3))

    @property
    def dead_letter_topic(self) -> str | None:
        default = f"{self.name}.dlt" if self.is_managed else None
        return self.error_handling.dlt_topic or default

    @property
    def replay_topic(self) -> str | None:
        return f"{self.name}.replay" if self.is_managed else self.replay.topic

    @property
    def retry_horizon_seconds(self) -> float:
        """How long after its offset is committed a record may still become a dead letter."""
        policy = self.error_handling
        waits = policy.waits_ms / 1000 if policy.retry_strategy == "retry-topics" else 0
        return self.replay.retry_horizon_seconds or waits + _RETRY_SLACK_SECONDS

    @property
    def retry_topics(self) -> tuple[str, ...]:
        """One tier for each distinct delay, up to `MAX_RETRY_TIERS`; later attempts share the
        last."""
        policy = self.error_handling
        if not self.is_managed or policy.retry_strategy != "retry-topics":
            return ()
        failures = range(1, min(policy.max_attempts, names.MAX_RETRY_TIERS + 1))
        tiers = len({policy.delay_ms(failure) for failure in failures})
        return tuple(f"{self.name}.retry.{tier}" for tier in range(1, tiers + 1))

    @property
    def own_topics(self) -> tuple[str, ...]:
        """The topics that exist for this consumer's sake."""
        topics = (*self.retry_topics, self.replay_topic, self.dead_letter_topic)
        return tuple(topic for topic in topics if topic)

    @property
    def subscribed_topics(self) -> tuple[str, ...]:
        """Every topic that the group reads."""
        return (*self.topics, *(t for t in self.own_topics if t != self.dead_letter_topic))


def explain(error: ValidationError) -> dict[str, str]:
    """A sentence for each setting that is wrong, by dotted path. The whole is the empty path."""
    sentences: dict[str, str] = {}
    for problem in error.errors():
        path = ".".join(step for step in problem["loc"] if isinstance(step, str))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_pattern_mismatch":
            message = "use one line of text, with no control characters"
            if path == "owner.runbook":
                message = "give a link that starts with http:// or https://"
        # What follows a field's first error is mostly its echo.
        sentences.setdefault(path, f"{message[0].upper()}{message[1:]}.")
    return sentences
