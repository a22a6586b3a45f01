from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily

from controlplane.clusters.models import Cluster


def collect() -> Iterator[GaugeMetricFamily]:
    reachable = GaugeMetricFamily(
        "towpath_cluster_reachable",
        "1 if the watcher has just heard from the cluster.",
        labels=["cluster", "environment"],
    )
    for cluster in Cluster.objects.defer("topics"):
        labels = [cluster.name, cluster.environment]
        reachable.add_metric(labels, int(cluster.reachability == "reachable"))
    yield reachable
