from typing import Any

from django.db import transaction

from controlplane.accounts.models import User
from controlplane.accounts.policy import Permission, require
from controlplane.audit import chain
from controlplane.clusters.models import Cluster, Topic


@transaction.atomic
def add_cluster(*, actor: User, name: str, **settings: Any) -> Cluster:
    require(actor, Permission.ADMINISTER)
    cluster = Cluster(name=name, **settings)
    cluster.full_clean()
    cluster.save()
    chain.append(actor, "cluster.added", cluster, details=chain.values(cluster, Cluster.SETTINGS))
    return cluster


@transaction.atomic
def update_cluster(*, actor: User, cluster: Cluster, **settings: Any) -> Cluster:
    require(actor, Permission.ADMINISTER)
    cluster = Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
    if details := chain.change(cluster, settings):
        if "bootstrap_servers" in details:
            cluster.topics, cluster.seen_at, cluster.error = None, None, ""
            cluster.groups_listed_at = None
            Topic.objects.filter(cluster=cluster).delete()
        cluster.full_clean()
        cluster.save()
        chain.append(actor, "cluster.changed", cluster, details=details)
    return cluster
