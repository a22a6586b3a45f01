"""The cases that lag monitors get wrong, each on a real broker."""

import re
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from threading import Event, Thread
from unittest.mock import patch

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from consumers.lag import gauge
from consumers.lag.census import Census
from consumers.models import Group, LagSample, Rebalance
from controlplane.clusters.models import Cluster
from controlplane.clusters.topic_survey import TopicSurvey
from controlplane.stack.kafka import Kafka
from controlplane.watcher import watch
from tests.consumers.lag.conftest import Bench
from tests.controlplane.world import World
from tests.support import until
from tests.support.kafka_tools import describe_group

HOUR = 3600


def stamp(seconds_ago):
    return int((time.time() - seconds_ago) * 1000)


def test_a_trailing_transaction_marker_is_not_lag(bench):
    topic = bench.kafka.create_topic()
    bench.register(topic)
    bench.transaction(topic, 3).commit_transaction(30)
    bench.transaction(topic, 2).abort_transaction(30)
    bench.commit(topic, 3)
    group = bench.read(lambda group: group.readings[0].end == 7 and group.lag == 0)
    assert (group.readings[0].committed, group.waited, group.readings[0].still_for) == (3, 0, 0)

    bench.send(topic)
    assert bench.read(lambda group: group.lag).waited < HOUR


def test_records_behind_an_open_transaction_are_hidden_and_not_lag(bench):
    topic = bench.kafka.create_topic()
    bench.register(topic, isolationLevel="read_committed")
    bench.commit(topic, 0)
    producer = bench.transaction(topic, 2)
    bench.send(topic, 3)
    [reading] = bench.read(lambda group: group.readings[0].hidden_for).readings
    assert (reading.lag, reading.hidden, reading.waited) == (0, 5, 0)

    producer.commit_transaction(30)
    [reading] = bench.read(lambda group: group.lag == 6).readings
    assert (reading.hidden, reading.hidden_for) == (0, 0)


def test_a_group_that_never_committed_is_unknown_with_the_size_of_the_log(bench):
    topic = bench.kafka.create_topic()
    bench.register(topic)
    bench.send(topic, 12)
    assert bench.read().lag is None
    assert "No commit. The log holds 12." in bench.page()
    [shown] = bench.get(f"groups/?consumer={bench.name}")["results"]
    assert shown["lag_seconds"] is shown["partitions"][0]["lag_seconds"] is None


def test_one_record_after_a_day_of_idleness_is_as_old_as_that_record(bench):
    topic = bench.kafka.create_topic()
    bench.register(topic)
    bench.send(topic, timestamp=stamp(24 * HOUR))
    bench.commit(topic, 1)
    with patch("django.utils.timezone.now", return_value=timezone.now() - timedelta(days=1)):
        assert bench.read().lag == 0
    bench.send(topic, timestamp=stamp(20))
    group = bench.read(lambda group: group.readings[0].head)
    assert group.lag == 1
    assert 20 <= group.waited < HOUR


def test_a_record_that_was_seen_to_arrive_is_not_as_old_as_its_producer_says(bench):
    topic = bench.kafka.create_topic()
    bench.register(topic)
    bench.commit(topic, 0)
    bench.read()
    bench.send(topic, timestamp=stamp(24 * HOUR))
    assert bench.read(lambda group: group.readings[0].head).waited < HOUR


def test_an_old_backlog_gets_its_real_age_and_retention_within_a_budget(bench, monkeypatch):
    monkeypatch.setattr(gauge, "HEADS_A_READ", 2)
    topic = bench.kafka.create_topic(partitions=5, retention_ms=10 * HOUR * 1000)
    bench.register(topic)
    for number in range(5):
        bench.send(topic, number + 1, partition=number, timestamp=stamp(3 * HOUR))
    bench.commit(topic, *[0] * 5)
    TopicSurvey(bench.world.cluster).step()

    group = bench.read()
    assert all(reading.is_lower_bound for reading in group.readings[:3])
    assert "at least" in bench.page()

    group = bench.read(lambda group: not any(r.is_lower_bound for r in group.readings))
    assert {round(reading.waited / HOUR) for reading in group.readings} == {3}
    assert round(group.retention_left / HOUR) == 7
    assert "at least</small>" not in bench.page()


def test_a_commit_below_the_start_of_the_log_is_loss_and_not_backlog(bench):
    topic = bench.kafka.create_topic()
    bench.register(topic)
    bench.send(topic, 10)
    bench.commit(topic, 2)
    [deleted] = bench.kafka.admin.delete_records([TopicPartition(topic, 0, 7)]).values()
    deleted.result()
    group = bench.read(lambda group: group.readings[0].head)
    assert (group.lost, group.lag) == (5, 3)
    assert "5 records deleted unread." in bench.page()


def test_a_topic_that_was_abandoned_or_deleted_stops_counting(bench):
    kept, abandoned, deleted = (bench.kafka.create_topic() for _ in range(3))
    for topic in (kept, abandoned, deleted):
        bench.commit(topic, 0)
    bench.send(abandoned, 2)
    bench.send(deleted, 5)
    bench.join("one", kept)
    with closing(Census(bench.world.cluster)) as census:
        groups = Group.objects.filter(name=bench.name, assigned_topics=[kept], lag=0)
        until(lambda: bench.members[0].poll(0) or census.step() or groups.exists())

    bench.register(kept, abandoned, deleted)
    assert bench.read().lag == 7
    bench.kafka.admin.delete_topics([deleted])[deleted].result()
    bench.read(lambda group: group.lag == 2)
    bench.world.approve(bench.world.revise(bench.consumer, topics=[kept]))
    group = bench.read()
    assert (group.lag, group.waited) == (0, 0)


def test_thousands_of_groups_are_read_and_their_page_does_no_more_work(db, own_kafka):
    with ExitStack() as stack:
        bench = Bench(own_kafka, stack)
        census = stack.enter_context(closing(Census(bench.world.cluster)))
        browser, topic = bench.world.browser(bench.world.viewer), own_kafka.create_topic()
        bench.send(topic, 3)

        def page_with(count):
            bench.commit_many(topic, count)
            until(lambda: census.step() or Group.objects.filter(lag=2).count() == count, 120)
            browser.get("/groups/")
            with CaptureQueriesContext(connection) as queries:
                rows = browser.get("/groups/").context["rows"]
            return len(queries), len(rows)

        assert page_with(60) == page_with(2000)
        assert not LagSample.objects.exists()
        assert f"{topic}/0" in browser.get(f"/groups/{Group.objects.filter(lag=2)[0].pk}/").text


class SecondBroker(Kafka):
    def join(self, first):
        voters = re.search("voters=(.+)", (first.folder / "server.properties").read_text())[1]
        self.settings = {**Kafka.settings, "process.roles": "broker", "node.id": 2}
        self.settings["controller.quorum.voters"] = voters
        data = self.folder / "data"
        data.mkdir(parents=True)
        meta = (first.folder / "data/meta.properties").read_text()
        cluster_id = re.search("cluster.id=(.+)", meta)[1]
        (data / "meta.properties").write_text(f"version=1\nnode.id=2\ncluster.id={cluster_id}\n")
        self.start()

    def _configure(self, data):
        self.settings["listeners"] = f"PLAINTEXT://{self.bootstrap}"
        return super()._configure(data)


def test_a_partition_whose_broker_is_gone_holds_up_no_other(db, own_kafka, tmp_path):
    second = SecondBroker(own_kafka.launcher, tmp_path / "second")
    second.join(own_kafka)
    split = NewTopic("split", 2, replica_assignment=[[1], [2]])
    own_kafka.admin.create_topics([split])["split"].result()
    with ExitStack() as stack:
        bench = Bench(own_kafka, stack)
        bench.register("split")
        bench.send("split", 4)
        bench.commit("split", 1, 0)
        bench.read(lambda group: [reading.lag for reading in group.readings] == [3, 0])
        second.stop()
        bench.send("split")
        bench.read(lambda group: [reading.lag for reading in group.readings] == [4, None])
        assert "The broker did not answer." in bench.page()


def test_a_cluster_that_hangs_holds_up_no_other(transactional_db, kafka, settings, monkeypatch):
    settings.TOWPATH_WATCHER_DUTIES = ["consumers.lag.sampling.Sampler"]
    world, stopping, main_was_read = World(kafka.bootstrap), Event(), Event()
    Cluster.objects.create(name="hung", environment="staging", bootstrap_servers="hung.invalid:1")
    hung, main = world.approved(cluster="hung"), world.approved()
    hanging, read = Event(), gauge.Gauge.read

    def read_or_hang(self, groups):
        if hung.group not in groups:
            hanging.wait()
            return read(self, groups)
        hanging.set()
        return main_was_read.wait()

    monkeypatch.setattr(gauge.Gauge, "read", read_or_hang)
    watcher = Thread(target=watch, args=[stopping])
    watcher.start()
    try:
        until(lambda: Group.objects.get(pk=main.group_id).is_fresh)
        assert not Group.objects.get(pk=hung.group_id).is_fresh
    finally:
        stopping.set()
        main_was_read.set()
        watcher.join()


def test_offsets_and_owners_agree_with_kafkas_own_tool(bench):
    topic = bench.kafka.create_topic(partitions=3)
    bench.register(topic)
    for number, count in enumerate((9, 4, 6)):
        bench.send(topic, count, partition=number)
    bench.commit(topic, 2, 4)
    bench.join("one", topic)
    ours = bench.read(lambda group: all(reading.owner for reading in group.readings)).readings
    columns = ("PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CLIENT-ID")
    theirs = sorted([row[c] for c in columns] for row in describe_group(bench.kafka, bench.name))
    figures = [(r.partition, r.committed, r.end, r.lag, r.owner) for r in ours]
    assert [["-" if value is None else str(value) for value in row] for row in figures] == theirs
    assert [reading.lag for reading in ours] == [7, 0, None]


def test_an_observed_groups_rebalance_is_kept_once_with_what_moved(bench):
    topic = bench.kafka.create_topic(partitions=4)
    bench.register(topic)
    bench.join("one", topic)
    bench.read(lambda group: {reading.owner for reading in group.readings} == {"one"})
    Rebalance.objects.all().delete()
    bench.join("two", topic)
    group = bench.read(lambda group: {r.owner for r in group.readings} == {"one", "two"})

    assert group.rebalances == 1
    [shown] = bench.get(f"rebalances/?consumer={bench.name}")["results"]
    assert [(move["before"], move["after"]) for move in shown["moves"]] == [("one", "two")] * 2
    assert "Rebalanced to 2 members: 2 partitions changed owner." in bench.page()
