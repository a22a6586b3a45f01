"""The job that carries out a reset.

`altering`, with the old offsets, is stored before Kafka is asked. Whoever finds that state, after a
crash or a silence, reads the group before anything else. It asks again only while a managed
consumer's instances are held out: any other group may have been reset, and read its way back.
"""

from datetime import timedelta

import msgspec
from confluent_kafka import KafkaException
from django.utils import timezone

from consumers.reprocessing import services, steps
from consumers.reprocessing.group_writes import Answer, Order, next_deadline, write
from consumers.reprocessing.models import Reset
from consumers.reprocessing.moves import Move
from consumers.reprocessing.survey import read_group, survey
from controlplane.clusters import kafka
from controlplane.errors import Conflict
from controlplane.jobs.leases import Lease
from controlplane.wording import count, span

_UNCHANGED = "No offset was changed."


def run_job(lease: Lease) -> bool | timedelta:
    reset = Reset.objects.get(pk=lease.job.subject_id)
    if reset.state == "waiting":
        _begin(lease, reset)
    elif reset.state == "altering":
        _recover(lease, reset)
    if Reset.objects.filter(pk=reset.pk, ended_at=None).exists():
        return timedelta(seconds=1 if reset.consumer.definition.is_managed else 3)
    return True


def _begin(lease: Lease, reset: Reset) -> None:
    deadline = next_deadline()
    if problem := steps.unfit(reset) or _out_of_time(reset):
        return steps.end(lease, reset, "failed", f"{problem} {_UNCHANGED}")
    seen = survey(reset.consumer, reset.group, reset.topic_ids)
    if problem := seen.remade(reset.topic_ids):
        return steps.end(lease, reset, "failed", f"{problem} {_UNCHANGED}")
    Reset.objects.filter(pk=reset.pk).update(members=len(seen.members))
    if seen.members or not steps.is_told(reset):
        return None
    try:
        moves = [
            move.carried_out(
                seen.committed.get(move.place),
                seen.starts[move.place],
                seen.ends[move.place],
                follows_start=reset.follows_start,
            )
            for move in reset.planned_moves
        ]
    except Conflict as problem:
        return steps.end(lease, reset, "failed", f"{problem} {_UNCHANGED}")
    with steps.fenced(lease, reset) as reset:
        if reset.state != "waiting" or steps.unfit(reset):
            return None
        reset.state, reset.kept = "altering", msgspec.to_builtins(moves)
        reset.save()
        offsets = {m.label: {"before": m.present, "after": m.new} for m in moves}
        services.record(None, reset, "altering", offsets=offsets)
    if not (changes := [move for move in moves if move.new != move.present]):
        return steps.end(lease, reset, "done", f"The group had got there by itself. {_UNCHANGED}")
    answer = _alter(reset, changes, deadline)
    if answer.outcome != "busy":
        return _read_back(lease, reset, answer)
    with steps.fenced(lease, reset) as reset:
        reset.state, reset.kept = "waiting", []
        reset.save()
    return None


def _out_of_time(reset: Reset) -> str | None:
    assert reset.started_at
    assert reset.waits_until
    if timezone.now() < reset.waits_until:
        return None
    waited = span((reset.waits_until - reset.started_at).total_seconds())
    return f"The group was not seen to be empty within {waited}."


def _alter(reset: Reset, moves: list[Move], deadline: float) -> Answer:
    offsets = [(*move.place, move.new) for move in moves]
    return write(
        Order(kafka.writer_connection(reset.consumer.cluster), reset.group, deadline, offsets)
    )


def _recover(lease: Lease, reset: Reset) -> None:
    deadline = next_deadline()
    try:
        view = read_group(reset.consumer.cluster, reset.group)
    except (Conflict, KafkaException):
        if timezone.now() < reset.as_told().until:
            raise
        return _give_up(lease, reset, "Kafka stopped answering")
    committed = dict(view.committed)
    if not (left := _left(reset, committed)):
        return _finish(lease, reset)
    is_held = reset.consumer.definition.is_managed and not _out_of_time(reset)
    is_untouched = all(committed.get(move.place) == move.present for move in left)
    if not (is_held and is_untouched) or view.members or steps.unfit(reset):
        return _give_up(lease, reset, "It was interrupted, and the group is not at the new offsets")
    lease.renew()
    return _read_back(lease, reset, _alter(reset, left, deadline))


def _read_back(lease: Lease, reset: Reset, answer: Answer) -> None:
    view = read_group(reset.consumer.cluster, reset.group)
    left = _left(reset, dict(view.committed))
    # A member that has joined since may well have read on.
    if not left or (answer.outcome == "done" and view.members):
        _finish(lease, reset)
    elif answer.outcome == "done":
        _give_up(lease, reset, "Kafka took the offsets, but a client outside the group commits")
    elif answer.outcome == "denied":
        with steps.fenced(lease, reset) as reset:
            changed = len(_left(reset, {})) - len(left)
            reset.kept = reset.kept if changed else []
            outcome = f"{count(changed, 'partition')} changed." if changed else _UNCHANGED
            services.end(reset, "failed", f"Kafka refused: {answer.detail}. {outcome}")
    else:
        raise Conflict(f"Kafka has not confirmed the new offsets: {answer.detail}.")


def _left(reset: Reset, committed: dict[tuple[str, int], int]) -> list[Move]:
    return [m for m in reset.moves if m.new not in (m.present, committed.get(m.place))]


def _finish(lease: Lease, reset: Reset) -> None:
    moved = count(len(_left(reset, {})), "partition")
    repeats, skips = count(reset.repeats, "record"), f"{reset.skips:,}"
    steps.end(lease, reset, "done", f"It moved {moved}: {repeats} to repeat, {skips} skipped.")


def _give_up(lease: Lease, reset: Reset, why: str) -> None:
    advice = "It may have taken effect, so it is not tried again. Check the group's offsets."
    steps.end(lease, reset, "failed", f"{why}. {advice}")
