import psycopg
import pytest
import redis
from confluent_kafka import Consumer, TopicPartition

from tests.support import unique


def test_kafka_keeps_records_and_offsets_through_a_crash(own_kafka):
    topic, group = own_kafka.create_topic(partitions=2, retention_ms=-1), unique("group")
    own_kafka.produce(topic, [{"value": b"a", "partition": 1}, {"value": b"b", "partition": 0}])
    consumer = Consumer({"bootstrap.servers": own_kafka.bootstrap, "group.id": group})
    consumer.commit(offsets=[TopicPartition(topic, 1, 1)], asynchronous=False)
    consumer.close()

    own_kafka.kill()
    own_kafka.start()

    assert [message.value() for message in own_kafka.read(topic)] == [b"b", b"a"]
    assert own_kafka.committed(group) == {(topic, 1): 1}


def test_postgres_keeps_rows_through_a_crash(own_postgres):
    url = own_postgres.create_database()
    with psycopg.connect(url) as db:
        db.execute("create table kept as select upper('é') as letter")

    own_postgres.kill()
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)
    own_postgres.start()

    with psycopg.connect(url) as db:
        assert db.execute("select letter from kept").fetchall() == [("É",)]


def test_postgres_wants_its_password(postgres):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres.url, password="wrong")


def test_valkey_wants_its_password(valkey):
    with redis.Redis.from_url(valkey.url) as client:
        assert client.ping()
    with (
        redis.Redis.from_url(f"redis://127.0.0.1:{valkey.port}") as client,
        pytest.raises(redis.AuthenticationError),
    ):
        client.ping()
