"""Without an ACL, Kafka leaves a topic or a group out of its answers, and says nothing. So the
watcher asks which are missing, or no lag and no dead letters would look like health."""

import logging
import time

from controlplane.clusters import probe
from controlplane.clusters.authorization import Need
from controlplane.clusters.models import Cluster
from controlplane.clusters.needs import needs
from controlplane.watcher import Duty

logger = logging.getLogger(__name__)

_AGAIN_SECONDS = 60


class AclSurvey(Duty):
    interval = 10
    _asked: list[Need] | None = None
    _again_at = 0.0

    def step(self) -> None:
        cluster = Cluster.objects.defer("topics").get(pk=self.cluster.pk)
        wanted = needs(cluster, occasional=False)
        is_due = wanted != self._asked or time.monotonic() >= self._again_at
        if cluster.reachability != "reachable" or not is_due:
            return
        order = probe.Order(cluster.connection, wanted)
        findings = [finding for finding in probe.run(order) if finding.step == "ACLs"]
        self._asked, self._again_at = wanted, time.monotonic() + _AGAIN_SECONDS
        if not findings or findings[0].cause == "unfinished":
            return
        missing = [{"message": f.message, "consumer": f.need.consumer} for f in findings if f.need]
        for each in missing:
            if each not in cluster.missing_acls:
                logger.warning("On %s: %s", cluster, each["message"])
        Cluster.objects.filter(pk=cluster.pk).update(missing_acls=missing)
