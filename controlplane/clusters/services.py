from hashlib import sha256
from typing import Any

from django.db import transaction

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.audit import chain
from controlplane.clusters import credentials, probe
from controlplane.clusters.models import Cluster, Topic
from controlplane.clusters.needs import needs
from towpath.kafka.connection import SECRETS


@transaction.atomic
def add_cluster(*, actor: User, name: str, **settings: Any) -> Cluster:
    require(actor, Permission.ADMINISTER)
    cluster = Cluster(name=name)
    changes = _set(cluster, settings)
    cluster.save()
    shown = {k: v for k, v in chain.values(cluster, Cluster.SETTINGS).items() if v != ""}
    chain.append(actor, "cluster.added", cluster, details=_in_brief(changes | shown))
    return cluster


@transaction.atomic
def update_cluster(*, actor: User, cluster: Cluster, **settings: Any) -> Cluster:
    """A secret of None stays as it is, and an empty one is removed."""
    require(actor, Permission.ADMINISTER)
    cluster = Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
    reached_by = cluster.connection
    if changes := _set(cluster, settings):
        if "schema_registry_url" in changes:
            cluster.schema_registry_error = ""
        if cluster.connection != reached_by:
            cluster.error, cluster.missing_acls = "", []
        if "bootstrap_servers" in changes:
            cluster.topics, cluster.seen_at, cluster.groups_listed_at = None, None, None
            Topic.objects.filter(cluster=cluster).delete()
        cluster.save()
        chain.append(actor, "cluster.changed", cluster, details=_in_brief(changes))
    return cluster


def try_connection(*, actor: User, cluster: Cluster) -> list[probe.Finding]:
    require(actor, Permission.ADMINISTER)
    url, ca = cluster.schema_registry_url, cluster.schema_registry_ca
    registry = probe.Registry(url, ca, cluster.registry_credentials) if url else None
    findings = probe.run(probe.Order(cluster.connection, needs(cluster, occasional=True), registry))
    faults = sorted({finding.cause for finding in findings if finding.cause})
    with transaction.atomic():
        chain.append(actor, "cluster.tested", cluster, details={"faults": faults})
    return findings


def _set(cluster: Cluster, settings: dict[str, Any]) -> dict[str, Any]:
    """Gives what the history may say of the changes."""
    secrets = {name: settings.pop(name, None) for name in SECRETS}
    for_registry = settings.pop("registry_credentials", None)
    changed = chain.change(cluster, credentials.with_unused_cleared(cluster, settings))
    cluster.full_clean()
    return {
        **changed,
        **credentials.set_secrets(cluster, secrets, changed),
        **credentials.set_registry_credentials(cluster, for_registry, changed),
    }


def _in_brief(detail: Any) -> Any:
    """A digest stands for each certificate."""
    if isinstance(detail, dict):
        return {name: _in_brief(value) for name, value in detail.items()}
    if isinstance(detail, str) and "-----BEGIN" in detail:
        return f"sha256:{sha256(detail.encode()).hexdigest()}"
    return detail
