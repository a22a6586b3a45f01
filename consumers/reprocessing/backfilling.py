"""The job that follows a backfill, which instances run, and then deletes its group."""

from datetime import timedelta

from django.utils import timezone

from consumers.registry.models import Consumer
from consumers.reprocessing import progress, steps
from consumers.reprocessing.group_writes import Order, next_deadline, write
from consumers.reprocessing.models import Backfill
from consumers.reprocessing.survey import survey
from controlplane.clusters import kafka
from controlplane.jobs.leases import Lease
from controlplane.wording import count
from towpath.wire.report import BackfillState, Report

_TRAIL = 12
_LAST_REPORTS = timedelta(seconds=15)
_LEAVING = timedelta(hours=1)
_BETWEEN_LOOKS = timedelta(seconds=2)


def run_job(lease: Lease) -> bool | timedelta:
    backfill = Backfill.objects.get(pk=lease.job.subject_id)
    if not backfill.ended_at:
        _follow(lease, backfill)
    elif _clean_up(backfill):
        return True
    return _BETWEEN_LOOKS


def keep_counts(consumer: Consumer, report: Report) -> None:
    """Reads each report, in the transaction that accepts it."""
    for state in report.backfills:
        own = consumer.backfills.select_for_update(no_key=True).filter(pk=state.id)
        if backfill := own.filter(started_at__isnull=False).first():
            backfill.shares[report.instance] = _share(state)
            backfill.save(update_fields=["shares"])


def _share(state: BackfillState) -> dict[str, int]:
    """The early ones are taken out of the skipped, so that the counts add up."""
    skipped = max(0, state.counts.get("skipped", 0) - state.early)
    counts = {str(outcome): records for outcome, records in state.counts.items()}
    return counts | {"skipped": skipped, "early": state.early, "missing": state.missing}


def _follow(lease: Lease, backfill: Backfill) -> None:
    if problem := steps.unfit(backfill):
        return steps.end(lease, backfill, "failed", problem)
    seen = survey(backfill.consumer, backfill.group, backfill.topic_ids)
    if problem := seen.remade(backfill.topic_ids):
        return steps.end(lease, backfill, "failed", problem)
    with steps.fenced(lease, backfill) as backfill:
        now = backfill.read_at = timezone.now()
        backfill.positions = [
            min(max(seen.committed.get(s.place, 0), s.start), s.end) for s in backfill.stretches
        ]
        if backfill.state == "running" and backfill.passed:
            backfill.trail = [*backfill.trail, [now.timestamp(), backfill.passed]][-_TRAIL:]
        if backfill.passed == backfill.records:
            backfill.reached_at = backfill.reached_at or now
        backfill.save()
    if _is_accounted_for(backfill):
        steps.end(lease, backfill, "done", _summary(backfill))
    return None


def _is_accounted_for(backfill: Backfill) -> bool:
    """Instances stop telling of a backfill that has ended, so their last counts come first."""
    if not (reached := backfill.reached_at):
        return False
    owing = (i for i in progress.live_instances(backfill) if i.reported_at < reached)
    return timezone.now() - reached > _LAST_REPORTS or not any(owing)


def _summary(backfill: Backfill) -> str:
    counts, sentences = progress.counts_of(backfill), ["It reached the end of its range."]
    if failed := counts.get("failed"):
        sentences.append(f"{count(failed, 'record')} failed: see the dead letters.")
    if early := counts.get("early"):
        sentences.append(f"It left out {count(early, 'record')} whose key lacks an earlier event.")
    if missing := counts.get("missing"):
        sentences.append(f"Retention deleted {count(missing, 'record')} first.")
    return " ".join(sentences)


def _clean_up(backfill: Backfill) -> bool:
    """An instance that found its group gone would start over, so all must have let go first."""
    assert backfill.ended_at
    cluster = backfill.consumer.cluster
    if cluster.write_refusal:
        problem = cluster.write_refusal
    elif timezone.now() - backfill.ended_at > _LEAVING:
        problem = "Its members did not leave within an hour, or Kafka did not answer."
    elif not steps.is_told(backfill) or progress.shares_now(backfill):
        return False
    else:
        answer = write(Order(kafka.writer_connection(cluster), backfill.group, next_deadline()))
        if answer.outcome in ("busy", "unknown"):
            return False
        problem = answer.detail
    Backfill.objects.filter(pk=backfill.pk).update(cleanup_error=problem)
    return True
