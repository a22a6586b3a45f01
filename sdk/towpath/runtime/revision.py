"""A definition that has been checked against the code, and can run."""

from dataclasses import dataclass
from typing import Literal, Self

import pydantic

from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.payloads import codec_for
from towpath.payloads.codec import Codec
from towpath.runtime.facilities import Facilities
from towpath.runtime.pipeline import Pipeline
from towpath.runtime.record import Source
from towpath.wire.control import ControlRecord

_FOR_PEOPLE = {"description", "owner", "observability", "max_pause_minutes"}


@dataclass(frozen=True)
class Revision:
    number: int
    definition: Definition
    codec: Codec
    pipeline: Pipeline

    @classmethod
    def of(cls, facilities: Facilities, definition: Definition, number: int = 0) -> Self:
        _check(definition)
        codec = codec_for(definition)
        return cls(number, definition, codec, Pipeline(definition, codec, facilities))

    @classmethod
    def approved(cls, facilities: Facilities, record: ControlRecord) -> Self:
        try:
            definition = Definition.model_validate(record.definition)
        except pydantic.ValidationError as error:
            places = ", ".join(".".join(map(str, found["loc"])) for found in error.errors())
            raise SetupError(
                f"This version of towpath does not understand {places} in the definition. "
                "Upgrade it."
            ) from error
        return cls.of(facilities, definition, record.revision)

    def source(self, topic: str, topic_id: str, partition: int) -> Source:
        definition = self.definition
        role: Literal["source", "retry", "replay"] = "source"
        if topic not in definition.topics:
            role = "replay" if topic == definition.replay_topic else "retry"
        names = (definition.name, definition.group_id, topic, topic_id)
        return Source(*names, partition, role, self.codec, self.pipeline.outbox)

    def runs_like(self, other: "Revision") -> bool:
        """Whether they differ only in what people read, which is not worth a rebalance."""
        mine, theirs = (r.definition.model_dump(exclude=_FOR_PEOPLE) for r in (self, other))
        return mine == theirs


def _check(definition: Definition) -> None:
    if not definition.is_managed:
        raise SetupError(f"{definition.name} is observed. To run it here, set `mode: managed`.")
    if definition.auto_commit and not definition.loss_tolerable:
        raise SetupError(
            "Auto commit loses records in a crash. Turn `autoCommit` off, or set `lossTolerable`."
        )
    if definition.rebalancing != "kip-848" and (
        definition.poll_interval_ms < definition.session_timeout_ms
    ):
        raise SetupError("`maxPollIntervalMs` must be at least `sessionTimeoutMs`.")
    if definition.idempotency.strategy == "version" and not definition.ordering.sequence_field:
        raise SetupError("The `version` strategy needs `ordering.sequenceField`.")
    if definition.ack_mode == "transactional" and (
        definition.needs_tables or definition.auto_commit
    ):
        raise SetupError(
            "The transactional strategy relies on redelivery, so it goes with no inbox, sequence "
            "field or auto commit. Use `ackMode: manual`, or remove those."
        )
