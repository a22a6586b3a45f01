"""Changes a replay's state, and tells the timeline, the alerts and the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

from consumers import timeline
from controlplane.accounts.models import User
from controlplane.alerts.deliveries import announce
from controlplane.alerts.firing import Condition, reconcile, take_turn
from controlplane.audit import chain
from controlplane.clusters.models import Cluster
from controlplane.jobs.leases import Lease
from dlq.models import Replay
from dlq.replay import outcomes

_ALERT = "replay-halted"
_LONGEST_IDLE = "10s"


@contextmanager
def locked(replay: Replay, lease: Lease | None = None) -> Iterator[None]:
    """A transaction in which the replay is fresh, and the lease, if one is given, stays held."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            # A worker that froze here would otherwise keep the locks from its successor.
            limit = ["idle_in_transaction_session_timeout", _LONGEST_IDLE]
            cursor.execute("select set_config(%s, %s, true)", limit)
        consumer = replay.consumer.locked()
        if lease:
            lease.renew()
        replay.refresh_from_db()
        replay.consumer = consumer
        yield


def move(
    replay: Replay,
    state: Replay.State,
    event: str,
    why: str = "",
    *,
    actor: User | None = None,
    reason: str = "",
) -> None:
    """The last step of a `locked` transaction, since it appends to the audit log."""
    concerns_alert = Replay.State.HALTED in (replay.state, state)
    details = {"target": replay.target, **chain.change(replay, {"state": state})}
    replay.why = why
    replay.save(update_fields=["state", "why"])
    by = f" by {actor}" if actor else ""
    summary = f"Replay {replay.pk}: {event.replace('-', ' ')}{by}. {'' if actor else why}"
    timeline.note(replay.consumer, "replay", summary.strip())
    if concerns_alert:
        _alert(replay.consumer.cluster)
    chain.append(
        actor,
        f"replay.{event}",
        replay,
        consumer=replay.consumer.name,
        reason=reason or why,
        details=details | outcomes.tallies([replay])[replay.pk],
    )


def halt(replay: Replay, why: str) -> None:
    move(replay, Replay.State.HALTED, "halted", why)


def _alert(cluster: Cluster) -> None:
    take_turn()
    halted = Replay.objects.filter(consumer__cluster=cluster, state=Replay.State.HALTED)
    conditions = [
        Condition(
            kind=_ALERT,
            subject=replay,
            summary=replay.why,
            consumer=replay.consumer.name,
            team=replay.consumer.team,
            next_step="Find the cause, then resume the replay or cancel it.",
            runbook=replay.consumer.definition.owner.runbook or "",
        )
        for replay in halted.select_related("consumer__team", "consumer__approved")
    ]
    reconcile(cluster, [_ALERT], conditions)
    announce()
