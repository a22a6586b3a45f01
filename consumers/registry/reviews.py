"""The review of a definition that is not saved."""

from dataclasses import replace

from consumers.evidence import gather
from consumers.registry.models import Consumer
from consumers.waivers.carrying import carried_into
from consumers.waivers.models import as_evidence
from controlplane.clusters.models import Cluster
from towpath.definition import Definition
from towpath.review import Review, review


def review_unsaved(definition: Definition) -> Review:
    """What the review would say if the definition were proposed now."""
    cluster = Cluster.objects.filter(name=definition.cluster or "").first()
    if cluster is None:
        return review(definition)
    consumer = Consumer.objects.filter(name=definition.name, cluster=cluster).first()
    waivers = carried_into(consumer, definition) if consumer else {}
    evidence = gather(cluster, definition, consumer)
    return review(definition, replace(evidence, waivers=as_evidence(list(waivers.values()))))
