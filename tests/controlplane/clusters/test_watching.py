from contextlib import contextmanager
from threading import Event, Thread

import pytest

from controlplane import watcher
from controlplane.clusters import kafka as clients
from controlplane.clusters.models import Cluster
from controlplane.clusters.survey import Survey
from controlplane.errors import Conflict
from controlplane.stack.ports import free_port
from tests.controlplane.world import errors
from tests.support import until

steps = []


class Counting(watcher.Duty):
    interval = 0.01

    def step(self):
        steps.append(self)


@contextmanager
def watching():
    stopping = Event()
    thread = Thread(target=watcher.watch, args=[stopping])
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def test_a_new_cluster_is_read_only(world):
    body = {"name": "new", "environment": "production", "bootstrap_servers": "kafka.invalid:9092"}
    assert world.api(world.admin).post("/api/v1/clusters/", body).status_code == 201
    for client in (clients.producer, clients.topic_maker):
        with pytest.raises(Conflict, match="read-only"):
            client(Cluster.objects.get(name="new"))


def test_brokers_must_be_hosts_and_ports(world):
    response = world.api(world.admin).patch("/api/v1/clusters/main/", {"bootstrap_servers": "a b"})
    assert "host:port" in errors(response)["bootstrap_servers"]


def test_the_survey_notes_topics_and_keeps_them_when_the_cluster_is_silent(
    kafka_world, kafka, monkeypatch
):
    topic, cluster = kafka.create_topic(partitions=3), kafka_world.cluster
    Survey(cluster).step()
    cluster.refresh_from_db()
    assert (cluster.reachability, cluster.topics[topic]) == ("reachable", 3)

    monkeypatch.setattr(clients, "TIMEOUT", 0.2)
    cluster.bootstrap_servers = f"127.0.0.1:{free_port()}"
    Survey(cluster).step()
    cluster.refresh_from_db()
    assert (cluster.reachability, cluster.topics[topic]) == ("unreachable", 3)


def test_one_watcher_does_a_duty_and_another_takes_over_when_it_ends(transactional_db, settings):
    settings.TOWPATH_WATCHER_DUTIES = [f"{__name__}.Counting"]
    Cluster.objects.create(name="main", environment="staging", bootstrap_servers="a.invalid:1")
    first = watching()
    first.__enter__()
    until(lambda: steps)
    with watching():
        until(lambda: len(steps) > 30)
        assert len(set(steps)) == 1
        first.__exit__(None, None, None)
        until(lambda: len(set(steps)) == 2)
