"""Each cause, provoked on real Kafka and named by the running product. The cases mostly wait for
time to pass, so several run at once."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.consumers.diagnosis.ward import PATIENCE, Case
from tests.support import until
from tests.towpath.bank import Bank

pytestmark = pytest.mark.timeout(900)

CASES = {}
OBSERVED = {"mode": "observed", "client": "librdkafka", "autoCommit": False}


def provoked(scenario):
    CASES[scenario.__name__] = scenario
    return scenario


@provoked
def a_healthy_bursty_consumer_raises_nothing(case, _):
    case.admit(concurrency=3, observability={"lagAlertSeconds": 20})
    for burst in range(5):
        case.kafka.produce(case.topic, [{"value": "{}", "partition": burst % 3}] * 120)
        for _ in range(8):
            time.sleep(1)
            assert case.status()["diagnosis"] is None
    assert list(case.owner.each("alerts/", consumer=case.name)) == []


@provoked
def more_traffic(case, _):
    case.admit()
    case.rates = [60, 60, 60]
    found = case.diagnosed("more-traffic")
    assert "Add instances" in found["next_step"]
    assert found["runbook"] == "https://wiki.example/patient"


@provoked
def a_slow_handler_after_a_deploy(case, _):
    case.admit()
    case.stop()
    case.ail("computes")
    case.start(version="2.0")
    assert case.diagnosed("slow-handler")["sentence"].endswith("This began with version 2.0.")


@provoked
def a_slow_dependency(case, _):
    case.admit()
    case.ail("waits")
    assert case.diagnosed("slow-dependency")["change"] is None


@provoked
def a_dependency_that_is_down(case, _):
    case.admit()
    case.ail("is refused")
    assert "ConnectionRefusedError" in case.diagnosed("slow-dependency")["sentence"]


@provoked
def consumer_down_and_then_data_lost_to_retention(case, _):
    case.admit()
    case.stop()
    case.diagnosed("consumer-down")
    committed = case.kafka.committed(case.name)[case.topic, 0]
    for done in case.kafka.admin.delete_records(
        [TopicPartition(case.topic, 0, committed + 5)]
    ).values():
        done.result()
    assert "5 records" in case.diagnosed("data-lost")["sentence"]


@provoked
def a_hot_partition(case, _):
    case.admit(concurrency=3)
    case.rates = [3, 150, 3]
    assert f"{case.topic}[1] is hot" in case.diagnosed("hot-partition")["sentence"]


@provoked
def a_retry_storm(case, _):
    case.admit(ordering={"key": "n"}, errorHandling={"backoffMs": 100})
    case.ail("fails at first")
    case.diagnosed("retry-storm")


@provoked
def a_rebalance_storm(case, _):
    case.admit(rebalancing="eager", heartbeatIntervalMs=200)

    def come_and_go():
        member = case.member(**{"enable.auto.commit": False})
        until(lambda: member.poll(0.2) or member.assignment(), PATIENCE)
        time.sleep(2.5)
        member.close()
        time.sleep(2.5)

    case.repeat(come_and_go)
    case.diagnosed("rebalance-storm")


@provoked
def commits_stuck(case, _):
    case.admit(limits={"stuckAfterSeconds": 600})
    case.ail("cannot commit")
    assert "Records are handled" in case.diagnosed("commits-stuck")["sentence"]


@provoked
def a_slow_fetch(case, _):
    case.register(fetchMinBytes=10_000_000, fetchMaxWaitMs=30_000)
    case.start()
    case.feed()
    case.diagnosed("slow-fetch")


@provoked
def stuck_on_one_record_and_then_paused(case, _):
    case.admit(concurrency=3)
    case.ail("hangs")
    assert f"{case.topic}[1]" in case.diagnosed("stuck-record")["sentence"]
    deadline = (datetime.now(UTC) + timedelta(minutes=10)).isoformat()
    pause = {"reason": "Stuck", "resume_plan": "Once fixed", "deadline": deadline}
    case.owner.post("pauses/", consumer=case.name, **pause)
    case.diagnosed("paused")


@provoked
def parked_keys(case, postgres):
    case.environment = {"TOWPATH_DATABASE_URL": Bank(postgres).url}
    case.register(ordering={"sequenceField": "n"})
    case.start()
    case.kafka.produce(case.topic, [{"key": "k", "value": json.dumps({"n": n})} for n in (1, 3, 4)])
    assert "2 records waiting" in case.diagnosed("parked-keys")["sentence"]


@provoked
def an_open_transaction(case, _):
    case.admit()
    producer = Producer(
        {
            "bootstrap.servers": case.kafka.bootstrap,
            "transactional.id": case.name,
            "transaction.timeout.ms": PATIENCE * 2000,
        }
    )
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(case.topic, "{}", partition=2)
    producer.flush()
    case.callback(producer.abort_transaction)
    assert f"open on {case.topic}[2]" in case.diagnosed("open-transaction")["sentence"]


def consume(case, seconds_each):
    member = case.member(**{"auto.commit.interval.ms": 200})
    case.callback(member.close)
    case.repeat(lambda: member.poll(0.1) is not None and time.sleep(seconds_each))


@provoked
def idle_members(case, _):
    case.rates = [3]
    case.register(**OBSERVED)
    case.feed()
    for _ in range(3):
        consume(case, 0)
    assert "Of 3 members, 2 idle" in case.diagnosed("idle-members")["sentence"]


@provoked
def an_observed_consumer_that_is_slow_for_no_visible_reason(case, _):
    case.rates = [10]
    case.register(**OBSERVED)
    case.feed()
    consume(case, 0.3)
    assert "cannot tell" in case.diagnosed("unclear")["sentence"]


@pytest.fixture(scope="module")
def outcomes(request, product, kafka, postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    tests = (item for item in request.session.items if item.module is request.module)

    def run(scenario):
        with Case(product, kafka, folder) as case:
            scenario(case, postgres)

    with ThreadPoolExecutor(8) as pool:
        names = (test.callspec.params["name"] for test in tests)
        yield {name: pool.submit(run, CASES[name]) for name in names}


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named(outcomes, name):
    outcomes[name].result()
