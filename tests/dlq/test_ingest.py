from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pkgutil import resolve_name
from random import Random
from unittest.mock import patch

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions
from django.db import DatabaseError, connection
from django.utils import timezone

from consumers.models import Consumer
from controlplane.watcher import _take_lock
from dlq.ingest.cursors import reached_end_at
from dlq.ingest.duty import Ingest
from dlq.ingest.lanes import BATCH_RECORDS
from dlq.ingest.losses import losses_of
from dlq.ingest.storing import WITHHELD
from dlq.models import DeadLetter, PartitionCursor
from dlq.records import Record
from tests.dlq.letters import ingest, stamp, store, store_all
from tests.support import until
from tests.support.raw_producer import append_with_header_name


@pytest.fixture
def world(kafka_world):
    return kafka_world


@pytest.fixture
def topic(world, kafka):
    topic = kafka.create_topic()
    world.approved(errorHandling={"dltTopic": topic})
    return topic


def values(*texts):
    return [{"value": text} for text in texts]


def run(duty, condition):
    until(lambda: duty.step() or condition())


def stored(number):
    return lambda: DeadLetter.objects.count() >= number


def test_each_record_is_stored_once_through_a_failed_write_and_two_watchers(world, kafka, topic):
    kafka.produce(topic, values(b"1", b"2"))
    failing = patch("django.db.models.QuerySet.bulk_update", side_effect=DatabaseError)
    with failing, pytest.raises(DatabaseError):
        ingest(world, 2)
    assert not DeadLetter.objects.exists()
    with closing(Ingest(world.cluster)) as one, closing(Ingest(world.cluster)) as frozen:
        frozen._refresh()
        run(one, stored(2))
        kafka.produce(topic, values(b"3"))
        run(frozen, stored(3))
    assert [letter.record.value for letter in ingest(world, 3)] == [b"1", b"2", b"3"]
    assert Consumer.objects.get().open_dead_letters == 3


@pytest.mark.django_db(transaction=True)
def test_a_frozen_watcher_loses_its_session_and_with_it_its_locks(world, kafka, topic):
    def take_lock():
        try:
            return _take_lock(Ingest, world.cluster)
        finally:
            connection.close()

    assert _take_lock(Ingest, world.cluster)
    with ThreadPoolExecutor(1) as other:
        assert not other.submit(take_lock).result()
        with patch("dlq.ingest.duty.FROZEN_AFTER", "200ms"), closing(Ingest(world.cluster)) as duty:
            until(lambda: other.submit(take_lock).result())
            with pytest.raises(DatabaseError):
                duty.step()
    connection.close()


def test_an_added_partition_is_read(world, kafka, topic):
    kafka.produce(topic, values(b"old"))
    with closing(Ingest(world.cluster)) as duty:
        run(duty, stored(1))
        kafka.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
        until(lambda: kafka._leaders_answer(topic, 2))
        kafka.produce(topic, [{"value": b"new", "partition": 1}])
        run(duty, stored(2))
    assert sorted(DeadLetter.objects.values_list("partition", "offset")) == [(0, 0), (1, 0)]


def remove(kafka, topic, before):
    [answer] = kafka.admin.delete_records([TopicPartition(topic, 0, before)]).values()
    answer.result()


def test_records_removed_before_they_were_read_are_counted(world, kafka, topic):
    kafka.produce(topic, values(*[b"old"] * 3))
    remove(kafka, topic, before=2)
    ingest(world, 1)
    kafka.produce(topic, values(*[b"new"] * 6))
    remove(kafka, topic, before=8)
    assert [letter.offset for letter in ingest(world, 2)] == [2, 8]
    later, first = losses_of(Consumer.objects.all())
    assert (first.first_offset, first.records, first.before_first_read) == (0, 2, True)
    assert (later.first_offset, later.records, later.before_first_read) == (3, 5, False)
    assert later.consumer.timeline.filter(summary__contains="up to 5 dead letters").count() == 1


def test_the_end_lies_past_an_open_transaction_and_its_marker_is_no_loss(world, kafka, topic):
    consumer = Consumer.objects.get()
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "transactional.id": topic})
    producer.init_transactions(30)
    for value in (b"aborted", b"kept"):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(30)
        if value == b"aborted":
            producer.abort_transaction(30)
    with closing(Ingest(world.cluster)) as duty:
        run(duty, duty._ends.answered)
        duty._refresh()
        assert reached_end_at(consumer) is None
        producer.commit_transaction(30)
        now = timezone.now()
        run(duty, lambda: (reached_end_at(consumer) or now) > now)
        run(duty, lambda: PartitionCursor.objects.get().offset == 4)
    remove(kafka, topic, before=4)
    kafka.produce(topic, values(b"after"))
    assert [letter.record.value for letter in ingest(world, 2)] == [b"kept", b"after"]
    assert not losses_of([consumer])


def test_offsets_that_a_broker_gives_out_again_do_not_stop_ingest(world, kafka, topic):
    kafka.produce(topic, values(b"kept"))
    [letter] = ingest(world, 1)
    store(letter.consumer, topic_id=letter.topic_id, offset=1)
    PartitionCursor.objects.update(offset=2)
    with closing(Ingest(world.cluster)) as duty:
        run(duty, letter.consumer.timeline.filter(summary__contains="cut partition 0").exists)
        kafka.produce(topic, values(b"after"))
        run(duty, stored(3))
    assert DeadLetter.objects.filter(offset=1).count() == 2


def test_a_flood_in_one_topic_does_not_delay_another(world, kafka, topic):
    calm = world.approved(errorHandling={"dltTopic": kafka.create_topic()})
    flood = 12 * BATCH_RECORDS
    kafka.produce(topic, values(*[b"1"] * flood))
    with closing(Ingest(world.cluster)) as duty:
        run(duty, stored(1))
        kafka.produce(calm.definition.dead_letter_topic, values(b"urgent"))
        before = DeadLetter.objects.count()
        run(duty, DeadLetter.objects.filter(consumer=calm).exists)
        assert DeadLetter.objects.count() - before < 4 * BATCH_RECORDS
        with patch("dlq.ingest.lanes._CALM_AFTER_SECONDS", 0):
            duty.step()
        assert len(list(duty._lanes)) == 1
        run(duty, stored(flood + 1))
    assert DeadLetter.objects.count() == flood + 1


def test_no_content_stops_ingest(world, kafka):
    topic = kafka.create_topic(max_message_bytes=2**24)
    world.approved(errorHandling={"dltTopic": topic})
    absurd = [(name, b"9" * 19) for name, _ in stamp(attempts=1) if "origin-topic" not in name]
    odd = [(name, b"\x00\xff\xed\xa0\x80") for name, _ in stamp(event_type="a", error_message="a")]
    records = [
        {"key": b"\x00\xff", "value": b"\x00\xff", "headers": odd},
        {"value": rb'{"eventType": "\ud800\u0000"}', "headers": absurd},
        {
            "key": b"",
            "value": Random(0).randbytes(10 * 2**20),
            "headers": [("a", None), ("a", b"")],
        },
        {"value": b"[" * 100_000, "headers": stamp(error_traceback="a.B\x00\n\tat a\x00(\n" * 999)},
    ]
    kafka.produce(topic, records)
    for sent, letter in zip(records, ingest(world, 4), strict=True):
        kept = letter.record
        assert (kept.key, kept.value, kept.headers) == tuple(
            map(sent.get, ("key", "value", "headers"))
        )
        assert letter.glance.error_message != WITHHELD


@pytest.mark.parametrize(
    "broken",
    [
        "dlq.ingest.storing.Projector.project",
        "dlq.groups.fingerprints.template",
        "dlq.privacy.terms.text_terms",
    ],
)
def test_a_bug_in_reading_one_record_withholds_only_that_one(world, caplog, broken):
    consumer, working = world.approved(), resolve_name(broken)
    errors = iter([None, ValueError("secret"), None])

    def flawed(*arguments):
        if error := next(errors):
            raise error
        return working(*arguments)

    with patch(broken, flawed):
        store_all(consumer, [Record(b"k", b'"secret"', stamp(error_message="Why"))] * 3)
    letters = list(DeadLetter.objects.order_by("pk"))
    assert [letter.glance.error_message for letter in letters] == ["Why", WITHHELD, "Why"]
    assert (letters[1].terms, letters[1].record.value) == ([], b'"secret"')
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text


def test_each_record_of_a_shared_topic_goes_to_the_one_reader_that_it_names(world, kafka):
    topic = kafka.create_topic()
    shared = {"mode": "observed", "errorHandling": {"dltTopic": topic}}
    late = world.register(name="late", **shared)
    world.approved(name="keeper", **shared)
    world.register(name="unapproved", topics=["salaries"], **shared)
    with closing(Ingest(world.cluster)) as duty:
        duty.step()
    world.approve(late.latest)
    world.approved(name="joiner", topics=["orders", "refunds"], **shared)
    cases = [
        ({"group": "late"}, "late"),
        ({"group": "joiner"}, "joiner"),
        ({"consumer": "joiner"}, "joiner"),
        ({"origin_topic": "refunds"}, "joiner"),
        ({"origin_topic": "orders"}, "keeper"),
        ({"group": "keeper", "consumer": "joiner", "origin_topic": "refunds"}, "keeper"),
        ({"group": "unregistered", "origin_topic": "refunds"}, "keeper"),
        ({"group": "unapproved", "origin_topic": "salaries"}, "keeper"),
    ]
    kafka.produce(topic, [{"value": b"{}", "headers": stamp(**named)} for named, _ in cases])
    letters = sorted(ingest(world, len(cases)), key=lambda letter: letter.offset)
    assert [letter.consumer.name for letter in letters] == [owner for _, owner in cases]


def test_a_topic_that_is_made_again_is_read_from_its_start(world, kafka, topic):
    kafka.produce(topic, values(b"old"))
    with closing(Ingest(world.cluster)) as duty:
        run(duty, stored(1))
        kafka.admin.delete_topics([topic])[topic].result()
        until(lambda: topic not in kafka.admin.list_topics(timeout=10).topics)
        kafka.produce(kafka.create_topic(topic), values(b"new", b"newer"))
        run(duty, stored(3))
    assert [letter.record.value for letter in ingest(world, 3)] == [b"old", b"new", b"newer"]


def test_our_headers_are_read_and_other_records_are_listed_as_unknown(world, kafka, topic):
    headers = stamp(error_class="Odd\x00Error", error_message="Why", origin_partition=10**17)
    kafka.produce(topic, [{"value": b"{}", "headers": headers}, {"value": b"{}"}])
    ours, other = ingest(world, 2)
    assert (ours.format, ours.error_class) == ("towpath", "Odd\ufffdError")
    assert (ours.glance.error_message, ours.origin_offset) == ("Why", 7)
    assert (other.format, other.is_whole) == ("unknown", True)


@pytest.mark.parametrize(("missing", "words"), [("all", "too large"), ("headers", "are missing")])
def test_a_partial_copy_says_so_and_is_never_replayed(world, kafka, topic, missing, words):
    without_original = stamp(not_copied=missing, origin_offset=None)
    kafka.produce(topic, [{"value": None, "headers": without_original}])
    [letter] = ingest(world, 1)
    page = world.browser(world.on_call).get(letter.get_absolute_url())
    assert words in page.text
    for choice in ({"dead_letters": [letter.pk]}, {"filter": {}}):
        body = {"consumer": letter.consumer.name, "reason": "Fixed", **choice}
        answer = world.api(world.on_call).post("/api/v1/replays/", body, format="json")
        assert answer.status_code == 409


def test_a_topic_is_not_read_before_approval(world, kafka, topic):
    unapproved = kafka.create_topic()
    world.register(errorHandling={"dltTopic": unapproved})
    with closing(Ingest(world.cluster)) as duty:
        assert list(duty._wanted()) == [topic]


def test_a_header_name_that_is_not_utf_8_does_not_stop_ingest(world, kafka, topic):
    append_with_header_name(kafka, topic, b"\xff\xfe", copies=200)
    kafka.produce(topic, values(b"after"))
    *damaged, after = ingest(world, 201)
    assert {(letter.record.value, letter.is_whole) for letter in damaged} == {(b"value", False)}
    assert after.is_whole
