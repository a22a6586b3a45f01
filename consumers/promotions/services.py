from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from consumers.clearance import lock_with_sharers
from consumers.promotions.models import Promotion
from consumers.registry.drafts import latest_of, was_replaced
from consumers.registry.models import Consumer, Revision
from consumers.registry.parsing import parse_definition
from consumers.registry.proposals import propose_first, propose_next
from controlplane.accounts.models import User
from controlplane.clusters.models import Cluster
from controlplane.digests import digest_of
from controlplane.errors import Conflict
from towpath.changes import Change, changes_between, flatten, nest
from towpath.definition import Definition

LOCAL = (
    *("topics", "groupId", "errorHandling.dltTopic", "errorHandling.dltOwner"),
    *("owner.team", "owner.contact", "owner.runbook"),
    *("instances", "concurrency", "downstreamCapacity", "handlerP99Ms", "maxPauseMinutes"),
    "limits.recordsPerSecond",
    *("observability.lagAlertSeconds", "observability.dltAlert", "observability.rebalanceAlert"),
)
"""Settings that rightly differ between clusters. A copy keeps those that it has made its own."""


@dataclass(frozen=True)
class Plan:
    source: Revision
    target: Consumer | None
    """None the first time."""
    definition: Definition
    kept: list[Change]
    """The copy's own settings: `before` is the source's value, and `after` the one that stays."""

    @property
    def before(self) -> Revision:
        return self.target.current if self.target else self.source

    @property
    def changes(self) -> list[Change]:
        return changes_between(self.before.definition, self.definition)

    @property
    def digest(self) -> str:
        return digest_of([self.before.pk, self.definition.as_data()])


def obstacle(consumer: Consumer) -> str | None:
    if not consumer.approved:
        return "Only an approved revision can be promoted."
    if not Cluster.objects.exclude(pk=consumer.cluster_id).exists():
        return "There is no other cluster."
    return None


def copy_name(consumer: Consumer, cluster: Cluster) -> str:
    """That of its last copy on the cluster, or a suggestion."""
    copies = Promotion.objects.filter(source__consumer=consumer, copy__consumer__cluster=cluster)
    if last := copies.order_by("pk").last():
        return last.copy.consumer.name
    here = consumer.cluster
    stem = consumer.name.removesuffix(f"-{here}").removesuffix(f"-{here.environment}")
    return f"{stem}-{cluster}"


def plan(
    *, consumer: Consumer, cluster: Cluster, name: str = "", settings: dict[str, Any] | None = None
) -> Plan:
    """`settings` is definition data that the copy takes in place of the source's."""
    if why := obstacle(consumer):
        raise Conflict(why)
    if cluster == consumer.cluster:
        raise ValidationError({"cluster": f"{consumer} is on {cluster} already. Choose another."})
    name = name or copy_name(consumer, cluster)
    target = Consumer.objects.filter(name=name).first()
    if target and target.cluster != cluster:
        raise ValidationError({"name": f"{name} is on {target.cluster}. Choose another name."})
    promoted = flatten(consumer.definition.as_data())
    own = _own_settings(consumer, target) if target else {}
    data = nest({path: value for path, value in (promoted | own).items() if value is not None})
    for key, value in (settings or {}).items():
        is_section = isinstance(value, dict) and isinstance(data.get(key), dict)
        data[key] = data[key] | value if is_section else value
    definition = parse_definition(data | {"name": name, "cluster": cluster.name})
    differences = changes_between(consumer.definition, definition)
    kept = [c._replace(risk="") for c in differences if c.path in own and own[c.path] == c.after]
    return Plan(consumer.current, target, definition, kept)


@transaction.atomic
def promote(
    *,
    actor: User,
    consumer: Consumer,
    cluster: Cluster,
    name: str = "",
    settings: dict[str, Any] | None = None,
    reason: str = "",
    digest: str = "",
) -> Promotion:
    """`digest`, if given, is that of the plan that the actor looked at."""
    name = name or copy_name(consumer, cluster)
    lock_with_sharers(Consumer.objects.filter(name=name), [])
    planned = plan(consumer=consumer, cluster=cluster, name=name, settings=settings)
    if digest not in ("", planned.digest):
        raise Conflict("The changes are not those that you saw. Look at them again.")
    reason = reason or f"Promotes {planned.source}."
    if planned.target:
        proposal = propose_next(actor, planned.target, planned.definition, reason)
    else:
        proposal = propose_first(actor, planned.definition, reason)
    promotion = Promotion.objects.create(source=planned.source, copy=proposal.revision)
    proposal.record("revision.promoted", source=str(planned.source))
    return promotion


def _was_declined(revision: Revision) -> bool:
    return revision.approval.state not in ("pending", "approved") and not was_replaced(revision)


def _own_settings(consumer: Consumer, target: Consumer) -> dict[str, Any]:
    """Where the target differs from what was last promoted to it. With nothing to tell by, every
    local setting is its own. A mask of its own is never promoted away."""
    latest = latest_of(target)
    standing = latest if latest.approval.is_pending else target.current
    present = flatten(standing.definition.as_data())
    earlier = Promotion.objects.filter(
        source__consumer=consumer, copy__consumer=target, copy__number__lte=standing.number
    )
    last = next((p for p in earlier.order_by("-pk") if not _was_declined(p.copy)), None)
    given = flatten(last.source.definition.as_data()) if last else None
    own = {p: present.get(p) for p in LOCAL if given is None or present.get(p) != given.get(p)}
    masks = [mask for mask in present["mask"] if given is None or mask not in given["mask"]]
    if present.get("showOnly") and present["showOnly"] != (given or {}).get("showOnly"):
        own["showOnly"] = present["showOnly"]
    return own | {"mask": list(dict.fromkeys([*consumer.definition.mask, *masks]))}
