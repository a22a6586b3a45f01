"""Alerts the admins while the history cannot be trusted."""

from collections.abc import Iterator

from controlplane.alerts.firing import Condition, reconcile
from controlplane.audit import publishing
from controlplane.audit.models import Check, Head
from controlplane.clusters.models import Cluster

_KIND = "audit-log"


def judge() -> None:
    """Call it outside the transaction of an append: alerts are locked before the head is."""
    # Every alert is kept under a cluster. This one concerns none, so it takes the first.
    if cluster := Cluster.objects.defer("topics").order_by("pk").first():
        conditions = [
            Condition(kind=_KIND, subject=Head(pk=1), key=key, summary=summary, next_step=step)
            for key, summary, step in _troubles()
        ]
        reconcile(cluster, [_KIND], conditions)


def _troubles() -> Iterator[tuple[str, str, str]]:
    check = Check.objects.exclude(finished_at=None).order_by("pk").last()
    if check and check.finding:
        step = "Unless the database was restored, someone has altered it. Keep the published heads."
        yield "broken", check.finding, step
    elif check and check.obstacle:
        summary = "The last check could not read the published heads, so a rewrite would not show."
        yield "unconfirmed", summary, "The Integrity tab says why. Mend that, and check again."
    for outlet in publishing.configured().exclude(error=""):
        summary = f"The audit log's {outlet.carries} cannot be sent out of the database."
        yield f"outlet {outlet.pk}", summary, "The Integrity tab says why."
