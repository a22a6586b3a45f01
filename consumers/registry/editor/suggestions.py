"""The cluster's topics and groups that match what is being typed."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from consumers.lag.models import Group
from consumers.registry.editor.forms import DefinitionForm
from consumers.registry.models import Claim
from controlplane.clusters.models import Cluster
from controlplane.components import setting
from controlplane.wording import count
from towpath.names import CONTROL_TOPIC

_SHOWN = 6


class Suggestion(NamedTuple):
    name: str
    note: str
    value: str
    """What the field holds once this is picked."""


def suggestions_for(form: DefinitionForm) -> dict[str, list[Suggestion]]:
    cluster = Cluster.objects.filter(name=form.settings().get("cluster", "")).first()
    if cluster is None:
        return {"topics": [], "groupId": []}
    topics, group = (str(form[path].value() or "") for path in ("topics", "groupId"))
    return {"topics": _topics(cluster, topics), "groupId": _groups(cluster, group.strip())}


def _topics(cluster: Cluster, text: str) -> list[Suggestion]:
    known = cluster.topics or {}
    *chosen, fragment = re.split(r"[,\s]+", text.lstrip(", "))
    if fragment in known and not _matching(known.keys() - {fragment}, fragment):
        chosen, fragment = [*chosen, fragment], ""
    claimed = Claim.objects.filter(cluster=cluster, kind=Claim.Kind.TOPIC)
    free = known.keys() - {CONTROL_TOPIC, *chosen, *claimed.values_list("name", flat=True)}
    return [
        Suggestion(name, count(known[name], "partition"), setting([*chosen, name]))
        for name in _matching((name for name in free if not name.startswith("__")), fragment)
    ]


def _groups(cluster: Cluster, text: str) -> list[Suggestion]:
    claimed = Claim.objects.filter(cluster=cluster, kind=Claim.Kind.GROUP).values("name")
    free = Group.objects.filter(cluster=cluster, is_listed=True).exclude(name__in=claimed)
    members = dict(free.values_list("name", "members"))
    return [
        Suggestion(name, count(len(members[name]), "member"), name)
        for name in _matching(members.keys() - {text}, text)
    ]


def _matching(names: Iterable[str], fragment: str) -> list[str]:
    wanted = fragment.lower()
    found = (name for name in names if wanted in name.lower())
    return sorted(found, key=lambda name: (not name.lower().startswith(wanted), name))[:_SHOWN]
