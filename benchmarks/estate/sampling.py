"""Times the watcher's reading of the fleet's groups."""

import time
from contextlib import closing

from benchmarks.estate import fleet
from benchmarks.estate.traffic import Traffic
from benchmarks.row import expect
from consumers.lag.sampling import STEP_SECONDS, Sampler
from consumers.models import Group, LagSample
from controlplane.clusters.models import Cluster
from towpath.collector import tune_collector


def time_a_reading(size: int) -> float:
    """Every commit and end has moved since the reading before, and a sample is due."""
    tune_collector()
    cluster = Cluster.objects.get(name="main")
    traffic = Traffic(cluster.bootstrap_servers, size)
    with closing(Sampler(cluster)) as sampler:
        sampler.step()
        next_step = (time.time() // STEP_SECONDS + 1) * STEP_SECONDS
        end = traffic.advance()
        time.sleep(max(0, next_step - time.time()))
        samples, began = LagSample.objects.filter(group__name__startswith="fleet-"), time.time()
        kept = samples.count()
        sampler.step()
        seconds = time.time() - began
    groups = Group.objects.filter(name__startswith="fleet-")
    current = sum((r.end, r.lag) == (end, 1) for group in groups for r in group.readings)
    expect("partitions read", current, size * fleet.PARTITIONS)
    expect("samples kept", samples.count() - kept, size)
    return seconds
