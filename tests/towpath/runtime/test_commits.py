"""What is committed, and when."""

import json
import signal

import pytest
from confluent_kafka import Producer, TopicPartition

from tests.support import unique, until
from towpath.errors import SetupError
from towpath.runtime import commits


def test_nothing_lost_when_the_first_record_blocks_and_the_process_is_killed(rig):
    rig.define(concurrency=4, ordering={"key": "id"})
    rig.send(range(100), key=str)
    process = rig.spawn("""
        @consumer.on()
        def handle(event: int, ctx):
            if event == 7:
                time.sleep(600)
            note(event)
    """)
    until(lambda: len(rig.notes()) == 99)
    until(lambda: rig.committed() == 7)
    process.kill()
    again = []
    rig.consumer.on(lambda event, ctx: again.append(event))
    rig.start()
    rig.await_commit(100)
    assert sorted(again) == list(range(7, 100))


@pytest.mark.parametrize(("mode", "window"), [("record", 1), ("partition", 10), ("batch", 10)])
def test_a_synchronous_strategy_bounds_what_is_handled_but_uncommitted(rig, mode, window):
    rig.define(partitions=2, ackMode=mode, maxPollRecords=10)
    rig.send(range(60), partition=lambda n: n % 2)
    ahead, handled = [], [0, 0]

    @rig.consumer.on()
    def measure(event, ctx):
        handled[ctx.partition] += 1
        offsets = rig.kafka.committed(rig.group)
        behind = [n - offsets.get((rig.topic, p), 0) for p, n in enumerate(handled)]
        ahead.append(sum(behind) if mode == "batch" else behind[ctx.partition])

    rig.start()
    rig.await_commit(60)
    assert max(ahead) <= window


def test_stopping_commits_what_the_background_commit_has_not(rig):
    rig.define()
    rig.consumer.on(lambda event, ctx: instance.stop() if event == 9 else None)
    instance = rig.start_ready()
    rig.send(range(10))
    assert instance.failure() is None
    assert rig.committed() == 10


def test_auto_commit_is_refused_unless_loss_is_tolerable(rig):
    rig.define(autoCommit=True)
    rig.consumer.on(lambda event, ctx: None)
    error = rig.start().failure()
    assert isinstance(error, SetupError)
    assert "lossTolerable" in str(error)


def test_auto_commit_runs_ahead_of_the_handler_where_loss_is_tolerable(rig, gate, monkeypatch):
    rig.define(autoCommit=True, lossTolerable=True)
    monkeypatch.setattr(commits, "_AUTOMATIC_INTERVAL", 0.1)
    rig.send(range(10))
    rig.consumer.on(lambda event, ctx: gate.wait())
    rig.start()
    rig.await_commit(10)


@pytest.mark.parametrize("cause", ["stop", "revoke"])
def test_nothing_lost_under_auto_commit_short_of_a_crash(rig, gate, monkeypatch, cause):
    rig.define(autoCommit=True, lossTolerable=True, rebalancing="eager", shutdownGraceSeconds=1)
    monkeypatch.setattr(commits, "_AUTOMATIC_INTERVAL", 0.1)
    rig.send(range(100))
    seen, blockers = set(), [5]

    @rig.consumer.on()
    def handle(event, ctx):
        if event in blockers:
            blockers.clear()
            gate.wait()
        seen.add(event)

    first = rig.start()
    rig.await_commit(100)
    if cause == "stop":
        first.stop()
    else:
        rig.start()
    until(lambda: first.events("revoked"))
    gate.set()
    rig.start()
    until(lambda: len(seen) == 100)


def test_commits_that_keep_failing_are_a_problem_until_one_succeeds(rig, monkeypatch):
    rig.define(limits={"stuckAfterSeconds": 1})
    rig.send(range(3))
    rig.consumer.on(lambda event, ctx: None)
    with monkeypatch.context() as patch:
        patch.setattr(commits, "topic_mark", lambda *_: "x" * 5000)  # The broker refuses it.
        instance = rig.start()
        assert "METADATA_TOO_LARGE" in until(lambda: instance.problem("commits")).summary
    rig.await_commit(3)
    until(lambda: not instance.problem("commits"))


def test_lag_reaches_zero_past_transaction_markers_and_aborted_records(rig):
    rig.define()
    producer = Producer({"bootstrap.servers": rig.kafka.bootstrap, "transactional.id": unique("t")})
    producer.init_transactions()
    for event, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        producer.produce(rig.topic, json.dumps(event))
        producer.flush()
        end()
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    instance = rig.start()
    rig.await_commit(8)
    assert seen == [0, 2]
    until(lambda: {p.lag for p in instance.report().partitions} == {0})


def test_commits_pass_the_holes_in_a_compacted_topic(rig):
    rig.create_topic(cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    rig.define()
    rig.send(range(100), key=lambda n: str(n % 5))
    sent = [100]

    def is_compacted():
        rig.send([sent[0]], key=str)  # A segment is cleaned only once a newer one exists.
        sent[0] += 1
        return len(rig.kafka.read(rig.topic)) < sent[0] - 50

    until(is_compacted, timeout=60)
    rig.consumer.on(lambda event, ctx: None)
    rig.start()
    rig.await_commit(sent[0])


def test_a_group_that_starts_at_latest_pins_its_start_before_any_record(rig):
    rig.define(autoOffsetReset="latest")
    rig.send(range(5))
    seen = []
    rig.consumer.on(lambda event, ctx: seen.append(event))
    first = rig.start()
    rig.await_commit(5)
    first.shut_down()
    rig.send([5])
    rig.start()
    rig.await_commit(6)
    assert seen == [5]


def test_with_no_reset_policy_a_new_group_holds_and_says_why(rig):
    rig.define(autoOffsetReset="none")
    rig.send(range(5))
    rig.consumer.on(lambda event, ctx: None)
    instance = rig.start()
    assert "no committed offset" in until(lambda: instance.problem("out-of-range")).summary
    assert instance.count("records_received") == 0


def lose_records_to_retention(rig, seen):
    rig.send(range(2))
    rig.consumer.on(lambda event, ctx: seen.append(event))
    first = rig.start()
    rig.await_commit(2)
    first.shut_down()
    rig.send(range(2, 10))
    for done in rig.kafka.admin.delete_records([TopicPartition(rig.topic, 0, 6)]).values():
        done.result()


def test_nothing_lost_silently_when_an_offset_is_out_of_range(rig):
    rig.define(partitions=2)
    lose_records_to_retention(rig, seen := [])
    instance = rig.start()
    problem = until(lambda: instance.problem("out-of-range"))
    assert (problem.partition, problem.offset) == (0, 2)
    rig.send(["elsewhere"], partition=lambda _: 1)
    until(lambda: rig.committed(1) == 1)
    assert (seen, rig.committed(0)) == ([0, 1, "elsewhere"], 2)


def test_where_loss_is_tolerable_an_offset_out_of_range_moves_on_and_is_reported(rig):
    rig.define(lossTolerable=True)
    lose_records_to_retention(rig, seen := [])
    instance = rig.start()
    rig.await_commit(10)
    assert seen == [0, 1, 6, 7, 8, 9]
    assert "out of range" in instance.events("problem")[0].summary


@pytest.mark.parametrize("rebalancing", ["cooperative", "kip-848"])
def test_nothing_lost_when_a_topic_is_made_again_under_a_running_consumer(rig, rebalancing):
    rig.define(rebalancing=rebalancing, autoOffsetReset="latest", sessionTimeoutMs=20_000)
    process = rig.spawn("consumer.on(lambda event, ctx: note(event))")
    until(lambda: rig.committed() == 0)
    rig.send(f"old-{n}" for n in range(10))
    rig.await_commit(10)
    process.send_signal(signal.SIGSTOP)  # So that it wakes to a new topic that is already longer.
    rig.kafka.admin.delete_topics([rig.topic])[rig.topic].result()
    rig.create_topic()
    new = [f"new-{n}" for n in range(30)]
    rig.send(new)
    process.send_signal(signal.SIGCONT)
    until(lambda: set(new) <= set(rig.notes()), what="every record of the new topic")
    rig.await_commit(30)
