"""Fetching originals from a real broker."""

from contextlib import closing

import pytest
from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka import admin as acl
from django.utils import timezone

from controlplane.clusters import kafka as clients
from dlq.models import DeadLetter
from dlq.originals import duty, explain_source, unfit
from dlq.originals.duty import Originals
from dlq.originals.lookup import Found, Lack, Lookup, Place
from dlq.privacy.projection import project_again
from tests.controlplane.world import World
from tests.dlq.letters import ingest, stamp
from tests.dlq.originals import fetch_originals, spring, texts
from tests.support import unique, until
from tests.support.kafka import Broker
from tests.support.servers import running

AT = 1_790_000_000_000


class Desk:
    """A consumer whose source topic holds `count` records, each with its offset as its value."""

    def __init__(self, world, broker, count=3):
        self.world, self.broker = world, broker
        self.topic, self.dead = (broker.create_topic(retention_ms=-1) for _ in range(2))
        self.fill(count)
        handling = {"dltTopic": self.dead}
        self.consumer = world.approved(topics=[self.topic], errorHandling=handling)

    def fill(self, count, at=AT):
        records = [{"key": f"k{n}", "value": str(n), "timestamp": at} for n in range(count)]
        self.broker.produce(self.topic, records)

    def spring(self, offset, **changes):
        place = {"topic": self.topic, "partition": 0, "offset": offset, "at": AT}
        return {"value": b"copy", "headers": spring(**place | changes)}

    def share(self, offset):
        place = {"topic": self.topic, "partition": 0, "offset": offset}
        return {"headers": texts("__dlq.errors.", **place)}

    def pointer(self, offset, topic_id):
        place = {"origin_topic": self.topic, "origin_offset": offset, "origin_topic_id": topic_id}
        return {"headers": stamp(not_copied="all", origin_timestamp=None, **place)}

    def fail(self, *records):
        total = DeadLetter.objects.count() + len(records)
        self.broker.produce(self.dead, records)
        return ingest(self.world, total)

    def topic_id(self):
        return clients.describe_topics(self.world.cluster, [self.topic])[self.topic].id

    def delete_topic(self):
        self.broker.admin.delete_topics([self.topic])[self.topic].result()
        until(lambda: self.topic not in self.broker.admin.list_topics(timeout=10).topics)

    def fetch(self):
        return [(each.source, each.failed_record.value) for each in fetch_originals(self.world)]


@pytest.fixture
def desk(kafka_world, kafka):
    return Desk(kafka_world, kafka)


def test_a_dead_letter_cannot_be_replayed_until_its_original_is_kept(desk):
    [waiting] = desk.fail(desk.spring(1))
    assert (waiting.is_whole, unfit(waiting)) == (False, "Its original has not been fetched yet.")
    assert f"fetching the original from {desk.topic}" in explain_source(waiting)
    [letter] = fetch_originals(desk.world)
    assert (letter.is_whole, unfit(letter), letter.glance.key) == (True, None, "k1")
    assert (letter.record.value, letter.failed_record.value) == (b"copy", b"1")
    assert explain_source(letter).startswith("This is the original")


def test_a_group_comes_back_also_if_only_the_original_tells_which_it_is(desk):
    desk.world.approve(desk.world.revise(desk.consumer, mask=["email"]))
    desk.fail(desk.spring(1))
    [first] = fetch_originals(desk.world)
    assert first.group.came_back_at is None
    DeadLetter.objects.update(state="discarded")
    assert desk.fail(desk.spring(2))[1].group != first.group
    _, again = fetch_originals(desk.world)
    assert (again.group, bool(again.group.came_back_at)) == (first.group, True)


def test_a_format_without_a_payload_gets_it_from_the_source(desk):
    desk.fail(desk.share(0), desk.pointer(2, desk.topic_id()), desk.share(0))
    assert desk.fetch() == [("fetched", b"0"), ("fetched", b"2"), ("fetched", b"0")]
    assert not DeadLetter.objects.filter(is_whole=False).exists()


def test_no_other_record_stands_in_for_the_original(desk, kafka):
    [deleted] = kafka.admin.delete_records([TopicPartition(desk.topic, 0, 1)]).values()
    deleted.result()
    desk.fail(
        *(desk.spring(0), desk.spring(3), desk.spring(10**17), desk.spring(1, at=AT + 1)),
        *(desk.spring(1, partition=2**31 - 1), desk.spring(1)),
    )
    assert desk.fetch() == [*[("gone", b"copy")] * 5, ("fetched", b"1")]


def test_a_topic_that_was_made_again_gives_no_original(desk, kafka):
    karafka = texts("original_", topic=desk.topic, partition=0, offset=1, attempts=1, key="k")
    records = [desk.spring(1), desk.share(1), desk.pointer(1, desk.topic_id())]
    desk.fail(*[each | {"timestamp": AT} for each in records], {"value": "v", "headers": karafka})
    desk.delete_topic()
    kafka.create_topic(desk.topic, retention_ms=-1)
    desk.fill(3, at=AT + 60_000)
    assert desk.fetch() == [("gone", b"copy"), ("gone", None), ("gone", None), ("gone", b"v")]


def test_without_its_source_a_copy_is_sent_unless_it_is_known_to_be_no_use(desk):
    desk.fail(desk.spring(1), desk.share(1))
    desk.delete_topic()
    copy, empty = fetch_originals(desk.world)
    assert (copy.is_whole, empty.is_whole) == (True, False)
    assert "no longer has the original" in explain_source(copy)
    assert copy.glance.error_message == "No price"
    assert unfit(empty) == "The share group's dead letter has no payload."


def test_headers_are_no_way_to_read_a_topic_until_it_is_approved(desk, kafka):
    other = Desk(desk.world, kafka)
    desk.fail(other.spring(1), desk.spring(0, topic=desk.dead))
    revision = desk.world.revise(desk.consumer, topics=[desk.topic, other.topic])
    assert desk.fetch() == [("refused", b"copy")] * 2
    desk.world.approve(revision)
    assert desk.fetch() == [("fetched", b"1"), ("refused", b"copy")]


def test_a_topic_that_was_given_up_since_ingest_is_not_read(desk, kafka):
    desk.fail(desk.spring(1))
    desk.world.approve(desk.world.revise(desk.consumer, topics=[kafka.create_topic()]))
    assert desk.fetch() == [("refused", b"copy")]


def test_nothing_is_kept_for_a_dead_letter_that_is_purged_during_the_fetch(desk, monkeypatch):
    desk.fail(desk.spring(1))
    find = Lookup.find

    def purge_and_find(*arguments):
        DeadLetter.objects.update(purged_at=timezone.now(), sealed_record=None)
        return find(*arguments)

    monkeypatch.setattr(Lookup, "find", purge_and_find)
    with closing(Originals(desk.world.cluster)) as originals:
        originals.step()
    letter = DeadLetter.objects.get()
    assert (letter.original, unfit(letter)) == (None, "Its payload has been purged.")


def test_a_flood_of_one_consumer_s_does_not_hold_up_another(desk, kafka, monkeypatch):
    quiet = Desk(desk.world, kafka)
    desk.fail(*[desk.spring(1)] * 10)
    quiet.fail(quiet.spring(1))
    turns = []

    def note_turn(consumer, letters, also):
        turns.append(consumer)
        project_again(consumer, letters, also)

    monkeypatch.setattr(duty, "TURN_LETTERS", 2)
    monkeypatch.setattr(duty, "project_again", note_turn)
    fetch_originals(desk.world)
    assert (len(turns), quiet.consumer in turns[:2]) == (6, True)


def test_an_original_stays_wanted_while_the_broker_is_down(db, own_kafka, monkeypatch):
    desk = Desk(World(own_kafka.bootstrap), own_kafka)
    desk.fail(desk.spring(1))
    own_kafka.stop()
    with monkeypatch.context() as patched:
        patched.setattr(clients, "TIMEOUT", 0.5)
        with pytest.raises(KafkaException):
            desk.fetch()
    assert DeadLetter.objects.get().source == "wanted"
    own_kafka.start()
    assert desk.fetch() == [("fetched", b"1")]


class Guarded(Broker):
    settings = {
        **Broker.settings,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }

    def allow(self, topic, operation):
        """A topic's first ACL forbids all that no ACL allows."""
        where = (acl.ResourceType.TOPIC, topic, acl.ResourcePatternType.LITERAL)
        what = (acl.AclOperation[operation], acl.AclPermissionType.ALLOW)
        [made] = self.admin.create_acls([acl.AclBinding(*where, "User:*", "*", *what)]).values()
        made.result()


def test_a_fetch_that_acls_deny_says_so_shows_the_error_and_is_made_once_allowed(
    db, tmp_path_factory, monkeypatch
):
    with running(Guarded, tmp_path_factory) as broker:
        world = World(broker.bootstrap)
        seen, unseen = desks = [Desk(world, broker) for _ in range(2)]
        for desk in desks:
            desk.fail(desk.spring(1))
        broker.allow(seen.topic, "DESCRIBE")
        broker.allow(unseen.topic, "DESCRIBE_CONFIGS")
        places = [Place(desk.topic, 0, 1) for desk in desks]
        until(lambda: list(look_up(world, places).values()) == [Lack.DENIED] * 2)

        for desk, letter in zip(desks, fetch_originals(world), strict=True):
            assert (letter.source, letter.glance.error_message) == ("refused", "No price")
            assert f"ACLs do not let Towpath read {desk.topic}" in explain_source(letter)

        monkeypatch.setattr(duty, "ASK_AGAIN_SECONDS", 0)
        with closing(Originals(world.cluster)) as originals:
            originals.step()
            broker.allow(seen.topic, "READ")
            sources = DeadLetter.objects.order_by("pk").values_list("source", flat=True)
            until(lambda: originals.step() or list(sources.all()) == ["fetched", "refused"])


def look_up(world, places):
    with closing(Lookup(world.cluster)) as lookup:
        answers = lookup.find(places, 60)
    return {at: a.record.value if isinstance(a, Found) else a for at, a in answers.items()}


def test_scattered_offsets_of_many_partitions_are_found_at_once(kafka_world, kafka):
    topic = kafka.create_topic(partitions=4)
    every = [Place(topic, p, n) for p in range(4) for n in range(3000)]
    values = {place: b"%d %400d" % place[1:] for place in every}
    kafka.produce(topic, [{"value": values[p], "partition": p.partition} for p in every])
    places = [place for place in every if place.offset % 701 < 3]
    assert look_up(kafka_world, places) == {place: values[place] for place in places}


def test_a_gap_is_gone_and_a_record_of_an_open_transaction_is_found(kafka_world, kafka):
    topic = kafka.create_topic()
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": unique("t")})
    producer.init_transactions(30)
    for value in (b"committed", b"open"):
        producer.begin_transaction()
        producer.produce(topic, value)
        assert producer.flush(30) == 0
        if value == b"committed":
            producer.commit_transaction(30)
    places = [Place(topic, 0, offset) for offset in range(3)]
    answers = look_up(kafka_world, places)
    producer.abort_transaction(30)
    assert [answers[place] for place in places] == [b"committed", Lack.GONE, b"open"]
