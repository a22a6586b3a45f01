"""What a plan would do, in the same words for the person who asks and the one who approves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from consumers.models import Consumer
from consumers.reprocessing.meaning import Note, of_repeating
from controlplane.wording import count, span
from dlq.models import Replay
from dlq.replay import plans
from dlq.replay.drafts import Facts, order_matters
from dlq.replay.receivers import Receiver, receivers
from dlq.replay.targets import Target

_GRAVITY = ("bad", "warn", "plain", "good")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Preview:
    """The facts are the plan's. What is said of the consumer and of other groups is as of now."""

    consumer: Consumer
    target: Target
    facts: Facts
    rate: int | None
    canary: int

    @classmethod
    def of(cls, replay: Replay) -> "Preview":
        target, facts = plans.target_of(replay), plans.facts_of(replay)
        return cls(replay.consumer, target, facts, replay.rate, replay.canary)

    @property
    def canary_size(self) -> int:
        return min(self.canary, self.facts.total)

    @property
    def seconds(self) -> float | None:
        """The least time until every outcome is known. None if the rate has no limit."""
        return self.facts.total / self.rate + self.waits if self.rate else None

    @property
    def waits(self) -> float:
        """An observed consumer's horizon passes once for the canary, and once for the rest."""
        definition = self.consumer.definition
        rounds = 1 if self.facts.total <= self.canary else 2
        return 0 if definition.is_managed else rounds * definition.retry_horizon_seconds

    @property
    def duration(self) -> str:
        if self.seconds is None:
            sending = "As fast as Kafka and the consumer take them"
        else:
            sending = f"At least {span(max(self.seconds, 1))}"
        if not self.waits:
            return sending
        return f"{sending}, with {span(self.waits)} of watching for failures"

    @cached_property
    def idempotency(self) -> Note:
        definition = self.consumer.definition
        return of_repeating(definition, self.facts.age_for(definition), self.seconds or 0)

    @cached_property
    def receivers(self) -> list[Receiver]:
        return receivers(self.consumer, self.target, self.facts)

    @cached_property
    def warnings(self) -> list[Note]:
        """The gravest first."""
        if not self.facts.total:
            return []
        notes = (*self._readiness(), *self._records(), *self._order(), *self._readers())
        return sorted(notes, key=lambda note: _GRAVITY.index(note.tone))

    def _readiness(self) -> Iterator[Note]:
        consumer, group = self.consumer, self.consumer.group
        if problem := consumer.cluster.write_refusal:
            yield Note("bad", problem)
        if consumer.pauses.filter(ended_at=None).exists():
            yield Note("warn", f"{consumer} is paused. Its canary cannot pass until it resumes.")
        if not group.is_fresh:
            yield Note("warn", f"Towpath cannot tell whether {consumer} is running.")
        elif not group.members:
            yield Note("warn", f"{consumer} is down: its group has no members to read these.")

    def _records(self) -> Iterator[Note]:
        facts, policy = self.facts, self.consumer.definition.idempotency
        if policy.has_inbox and self.idempotency.tone == "bad":
            yield Note("bad", "Some are older than the inbox remembers, so an effect may repeat.")
        if facts.replayed_before:
            yield Note("warn", f"Replayed before: {self._share(facts.replayed_before)}.")
        if facts.copies:
            yield Note(
                "warn",
                f"Sent as the dead-letter topic's copy: {self._share(facts.copies)}. The original "
                "is gone or out of reach, and the copy may lack fields that it had.",
            )
        if facts.unplaced and self.target.to_origin:
            yield Note(
                "warn",
                f"Of unknown partition: {self._share(facts.unplaced)}. Their keys choose one.",
            )

    def _order(self) -> Iterator[Note]:
        definition = self.consumer.definition
        if earlier := self.facts.earlier_left_out:
            yield Note(
                "bad",
                f"Order matters here, and this leaves out {count(earlier, 'earlier dead letter')} "
                "of the same keys.",
            )
        ordering = definition.ordering
        later_ones_wait = ordering.sequence_field and ordering.gap_policy != "continue-and-report"
        if not (definition.is_managed and later_ones_wait):
            yield Note(
                "warn" if order_matters(definition) else "plain",
                "Replayed records come after later records of their key, and may overlap them.",
            )

    def _readers(self) -> Iterator[Note]:
        if self.receivers:
            names = [str(each.consumer or each.group) for each in self.receivers]
            more = f", and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
            is_harmful = any(each.needs_consent for each in self.receivers)
            yield Note(
                "bad" if is_harmful else "warn",
                f"Others would receive them too: {', '.join(names[:_MOST_NAMED])}{more}.",
            )
        readers = [self.consumer, *(each.consumer for each in self.receivers)]
        if any(not r or r.definition.isolation_level == "read_uncommitted" for r in readers):
            yield Note(
                "warn",
                "A `read_uncommitted` reader, as Java's is by default, may get some records twice "
                "if sending is interrupted: it also sees the aborted step.",
            )

    def _share(self, number: int) -> str:
        return f"{number:,} of {self.facts.total:,}"
