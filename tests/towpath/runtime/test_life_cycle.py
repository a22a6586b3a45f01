"""Starting, taking up revisions, and stopping."""

import socket

import pytest

from tests.support import until
from towpath import Consumer
from towpath.errors import SetupError

ECHO = "consumer.on(lambda event, ctx: note(event))"


def test_sigterm_finishes_the_running_record_commits_it_and_leaves_the_group(rig):
    rig.define(sessionTimeoutMs=120_000)
    rig.send(range(100))
    process = rig.spawn("""
        @consumer.on()
        def handle(event, ctx):
            if event == 40:
                os.kill(os.getpid(), 15)
                time.sleep(1)
            note(event)
    """)
    assert process.wait(60) == 0
    assert (len(rig.notes()), rig.committed()) == (41, 41)
    group = rig.kafka.admin.describe_consumer_groups([rig.group])[rig.group].result()
    assert group.members == []


def test_nothing_lost_when_a_handler_outlasts_the_grace(rig):
    rig.define(shutdownGraceSeconds=3)
    rig.send(range(100))
    process = rig.spawn("""
        @consumer.on()
        def handle(event, ctx):
            if event == 40:
                os.kill(os.getpid(), 15)
                time.sleep(600)
    """)
    assert process.wait(60) == 0
    assert "did not drain in time" in process.log()
    again = []
    rig.consumer.on(lambda event, ctx: again.append(event))
    rig.start()
    rig.await_commit(100)
    assert again == list(range(40, 100))


def test_the_process_exits_by_its_deadline_when_the_broker_is_gone(own_rig):
    rig = own_rig
    rig.define(shutdownGraceSeconds=2, sessionTimeoutMs=280_000, ackMode="record")
    rig.send(range(10_000))
    process = rig.spawn("consumer.on(lambda event, ctx: (note(event), time.sleep(0.01)))")
    until(rig.notes)
    rig.kafka.kill()
    process.terminate()
    assert process.wait(60) == 0  # The client alone would wait for the session timeout.


def test_a_new_revision_is_taken_up_with_no_record_lost_or_repeated(rig):
    rig.define(partitions=2, limits={"recordsPerSecond": 50})
    rig.approve()
    rig.send(range(2000), partition=lambda n: n % 2)
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    instance = rig.start()
    until(lambda: seen)
    rig.define(concurrency=2)
    rig.approve()
    until(lambda: rig.total_committed() == 2000, timeout=25)  # Out of reach at the old rate.
    assert (sorted(seen), instance.report().revision) == (list(range(2000)), 2)


def test_a_revision_that_only_people_read_causes_no_rebalance(rig):
    rig.define()
    rig.approve()
    rig.consumer.on(lambda event, ctx: None)
    instance = rig.start_ready()
    rig.define(owner={"contact": "#payments"})
    rig.approve()
    until(lambda: instance.report().revision == 2)
    assert instance.events("revoked") == []


@pytest.mark.parametrize(
    ("change", "why"),
    [({"fromTheFuture": 1}, "fromTheFuture"), ({"topics": ["absent"]}, "no topic absent")],
)
def test_a_revision_that_cannot_run_is_reported_and_the_last_goes_on(rig, change, why):
    rig.define()
    rig.approve()
    rig.consumer.on(lambda event, ctx: None)
    instance = rig.start_ready()
    rig.control(revision=2, definition=rig.definition.as_data() | change)
    assert why in until(lambda: instance.problem("revision")).summary
    rig.send([1])
    rig.await_commit(1)
    assert instance.report().revision == 1


def test_the_highest_version_on_the_control_topic_is_obeyed_not_the_last(rig):
    rig.define()
    rig.approve()
    rig.control(version=6, revision=4)
    rig.control(version=5, revision=3)
    rig.consumer.on(lambda event, ctx: None)
    assert rig.start_ready().report().revision == 4


def test_off_the_data_path_an_instance_starts_and_consumes_with_the_control_plane_down(rig):
    rig.define()
    rig.approve()
    rig.send(range(5))
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        process = rig.spawn(ECHO, TOWPATH_URL=url, TOWPATH_TOKEN="t")
        rig.await_commit(5)
        process.terminate()
        assert process.wait(30) == 0


def test_a_wrong_name_fails_at_start_and_suggests_the_right_one(rig):
    rig.define()
    rig.approve()
    misspelt = Consumer(rig.name + "x")
    misspelt.on(lambda event, ctx: None)
    assert f"Did you mean {rig.name}?" in str(rig.start(misspelt).failure())


@pytest.mark.parametrize(
    ("settings", "environment", "message"),
    [
        ({}, {"KAFKA_BOOTSTRAP_SERVERS": ""}, "Set KAFKA_BOOTSTRAP_SERVERS"),
        ({}, {"KAFKA_SECURITY_PROTOCOL": "carrier-pigeon"}, "KAFKA_SECURITY_PROTOCOL: "),
        ({}, {"TOWPATH_URL": "towpath.example", "TOWPATH_TOKEN": "t"}, "must start with https://"),
        ({"topic": "absent"}, {}, "has no topic absent"),
        ({"effect": "external"}, {}, "The review blocks"),
        ({"sessionTimeoutMs": 500, "heartbeatIntervalMs": 100}, {}, "`sessionTimeoutMs`"),
    ],
)
def test_a_wrong_setting_fails_at_start_and_says_the_fix(rig, settings, environment, message):
    rig.define(**settings)
    process = rig.spawn(ECHO, **environment)
    assert process.wait(60) == 1
    assert message in process.log()
    assert "Traceback" not in process.log()


def test_a_wrong_address_fails_at_start(rig):
    rig.define()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        process = rig.spawn(ECHO, KAFKA_BOOTSTRAP_SERVERS=address)
        assert process.wait(60) == 1
    assert f"Kafka does not answer at {address}" in process.log()


def test_handlers_that_do_not_fit_the_definition_fail_at_start(rig):
    rig.define(payload={"format": "bytes"})
    rig.consumer.on("order.placed")(lambda event, ctx: None)
    error = rig.start().failure()
    assert isinstance(error, SetupError)
    assert "payload.eventType" in str(error)
