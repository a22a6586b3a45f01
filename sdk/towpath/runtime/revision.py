"""A definition that has been checked against the code, and can run."""

import copy
from dataclasses import dataclass, replace
from typing import Literal, Self

import pydantic

from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.payloads import codec_for
from towpath.payloads.codec import Codec
from towpath.runnable import obstacles
from towpath.runtime.facilities import Facilities
from towpath.runtime.pipeline import Pipeline
from towpath.runtime.record import Source
from towpath.wire.control import ControlRecord


@dataclass(frozen=True)
class Revision:
    number: int
    definition: Definition
    codec: Codec
    pipeline: Pipeline
    is_backfill: bool = False

    @classmethod
    def of(cls, facilities: Facilities, definition: Definition, number: int = 0) -> Self:
        if obstacle := next(obstacles(definition), None):
            raise SetupError(obstacle)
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
        return Source(*names, partition, role, self.codec, self.pipeline.outbox, self.is_backfill)

    def for_backfill(self, topics: tuple[str, ...]) -> Self:
        """The same handlers and their limits, under the same group's name, so that nothing which a
        handler derives from its context differs. Retries stay in the process: on a retry topic,
        they would be the live group's to run."""
        live = self.definition
        limits = {
            "in_flight_records": max(1, live.limits.in_flight_records // 4),
            "in_flight_bytes": max(1, live.limits.in_flight_bytes // 4),
        }
        changes = {
            "topics": topics,
            "static_membership": False,
            "auto_commit": False,
            "ack_mode": "manual" if live.auto_commit else live.ack_mode,
            "error_handling": live.error_handling.model_copy(update={"retry_strategy": "blocking"}),
            "limits": live.limits.model_copy(update=limits),
        }
        definition = live.model_copy(update=changes)
        pipeline = copy.copy(self.pipeline)  # Each engine says which of its records hang.
        return replace(self, definition=definition, pipeline=pipeline, is_backfill=True)

    def runs_like(self, other: "Revision") -> bool:
        """Whether they differ only in what people read, which is not worth a rebalance."""
        return self.definition.as_brief_data() == other.definition.as_brief_data()
