"""Where the logs of many topics start and end, and how long they keep a record."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from consumers.lag.groups import Place
from controlplane.clusters import kafka, offsets
from controlplane.clusters.models import Cluster, Topic


@dataclass(frozen=True)
class Logs:
    """A topic that does not exist has no width, and a partition that is silent has no offsets."""

    widths: dict[str, int]
    starts: dict[Place, int]
    ends: dict[Place, int]
    stable_ends: dict[Place, int]
    retention: dict[str, float | None]

    def places(self, topics: Iterable[str]) -> list[Place]:
        return [(name, number) for name in topics for number in range(self.widths.get(name, 0))]


def read_logs(cluster: Cluster, topics: Collection[str]) -> Logs:
    admin, listed = kafka.admin(cluster), kafka.leaders(cluster)
    found = {name: listed[name] for name in topics if name in listed}
    # The stable end is read last, so that only an open transaction puts it below the end.
    # Only those that answered are asked again, so that a dead broker costs one timeout.
    ends = offsets.ends(admin, offsets.led(found), "read_uncommitted")
    starts = offsets.starts(admin, ends)
    rows = Topic.objects.filter(cluster=cluster, name__in=found).defer("ends", "marks")
    return Logs(
        widths={name: len(own) for name, own in found.items()},
        starts=starts,
        ends=ends,
        stable_ends=offsets.ends(admin, starts, "read_committed"),
        retention={row.name: row.retention_seconds for row in rows},
    )
