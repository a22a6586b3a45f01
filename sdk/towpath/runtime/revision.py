"""A definition that has been checked against the code, and can run."""

from dataclasses import dataclass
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
        return Source(*names, partition, role, self.codec, self.pipeline.outbox)

    def runs_like(self, other: "Revision") -> bool:
        """Whether they differ only in what people read, which is not worth a rebalance."""
        return self.definition.as_brief_data() == other.definition.as_brief_data()
