from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.audit import chain
from controlplane.clusters.models import Cluster, Topic
from controlplane.encryption import seal


@transaction.atomic
def add_cluster(
    *, actor: User, name: str, registry_credentials: str | None = None, **settings: Any
) -> Cluster:
    require(actor, Permission.ADMINISTER)
    cluster = Cluster(name=name, **settings)
    details = chain.values(cluster, Cluster.SETTINGS) | _set_credentials(
        cluster, registry_credentials
    )
    cluster.full_clean()
    cluster.save()
    chain.append(actor, "cluster.added", cluster, details=details)
    return cluster


@transaction.atomic
def update_cluster(
    *, actor: User, cluster: Cluster, registry_credentials: str | None = None, **settings: Any
) -> Cluster:
    """Credentials of None stay as they are, and empty ones are removed."""
    require(actor, Permission.ADMINISTER)
    cluster = Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
    details = chain.change(cluster, settings)
    if "schema_registry_url" in details:
        # They were given for the old address, and are never sent to another.
        registry_credentials = registry_credentials or ""
        cluster.schema_registry_error = ""
    if details := details | _set_credentials(cluster, registry_credentials):
        if "bootstrap_servers" in details:
            cluster.topics, cluster.seen_at, cluster.error = None, None, ""
            cluster.groups_listed_at = None
            Topic.objects.filter(cluster=cluster).delete()
        cluster.full_clean()
        cluster.save()
        chain.append(actor, "cluster.changed", cluster, details=details)
    return cluster


def _set_credentials(cluster: Cluster, credentials: str | None) -> dict[str, str]:
    """Gives what the history may say of it."""
    if credentials is None or not (credentials or cluster.has_registry_credentials):
        return {}
    username, _, password = credentials.partition(":")
    if credentials and not (username and password):
        raise ValidationError({"registry_credentials": "Give them as USERNAME:PASSWORD."})
    if credentials and not cluster.schema_registry_url:
        raise ValidationError({"schema_registry_url": "Give the address that they are for."})
    cluster.sealed_registry_credentials = seal(credentials.encode()) if credentials else None
    return {"registry_credentials": "set" if credentials else "removed"}
