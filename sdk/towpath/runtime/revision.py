"""A definition that has been checked against the code, and can run."""

from dataclasses import dataclass
from typing import Self

import pydantic

from towpath.consumer import Consumer
from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.payloads import codec_for
from towpath.payloads.codec import Codec
from towpath.runtime.pipeline import Pipeline
from towpath.wire.control import ControlRecord

_FOR_PEOPLE = {"description", "owner", "observability", "max_pause_minutes"}


@dataclass(frozen=True)
class Revision:
    number: int
    definition: Definition
    codec: Codec
    pipeline: Pipeline

    @classmethod
    def of(cls, consumer: Consumer, definition: Definition, number: int = 0) -> Self:
        _check(definition)
        codec = codec_for(definition)
        return cls(number, definition, codec, Pipeline(consumer, definition, codec))

    @classmethod
    def approved(cls, consumer: Consumer, record: ControlRecord) -> Self:
        try:
            definition = Definition.model_validate(record.definition)
        except pydantic.ValidationError as error:
            places = ", ".join(".".join(map(str, found["loc"])) for found in error.errors())
            raise SetupError(
                f"This version of towpath does not understand {places} in the definition. "
                "Upgrade it."
            ) from error
        return cls.of(consumer, definition, record.revision)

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
    if definition.idempotency.has_inbox or definition.idempotency.strategy == "version":
        raise SetupError("This runtime has no inbox or version check. Choose another strategy.")
