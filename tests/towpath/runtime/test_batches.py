"""Batch handlers, and the three policies for a batch that partly fails."""

from tests.support import until
from tests.towpath.runtime.rig import stamp_of
from towpath import Reject
from towpath.wire.control import Skip


def start_with_backlog(rig, events, **sending):
    rig.approve()
    rig.send(events, **sending)
    return rig.start()


def dead(rig):
    return sorted(int(letter.value()) for letter in rig.dead_letters())


def test_a_batch_is_no_larger_than_the_definition_says_and_has_a_context_for_each(rig):
    rig.define(maxPollRecords=25)
    sizes = []

    @rig.consumer.on_batch
    def handle(events: list[int], ctx):
        sizes.append(len(events))
        assert events == [record.offset for record in ctx.records]

    start_with_backlog(rig, range(500))
    rig.await_commit(500)
    assert (max(sizes), sum(sizes), dead(rig)) == (25, 500, [])


def test_an_unnamed_failure_is_found_by_bisecting(rig):
    rig.define(maxPollRecords=64)
    applied, calls = [], []

    @rig.consumer.on_batch
    def handle(events: list[int], ctx):
        calls.append(events)
        if 37 in events:
            raise ValueError
        applied.extend(events)

    start_with_backlog(rig, range(64))
    rig.await_commit(64)
    assert (applied, dead(rig)) == ([n for n in range(64) if n != 37], [37])
    assert len(calls) < 20
    assert stamp_of(rig.dead_letters()[0]).attempts == 3


def test_named_failures_are_dead_lettered_and_the_rest_do_not_run_again(rig):
    rig.define()
    given = []

    @rig.consumer.on_batch
    def handle(events: list[int], ctx):
        given.extend(events)
        for index, event in enumerate(events):
            if event in (3, 7):
                ctx.fail(index, Reject("no"))

    start_with_backlog(rig, range(10))
    rig.await_commit(10)
    assert (given, dead(rig)) == (list(range(10)), [3, 7])


def test_keys_in_order_what_follows_a_named_failure_on_its_key_comes_again(rig):
    rig.define(ordering={"key": "id"})
    applied = []

    @rig.consumer.on_batch
    def handle(events: list[str], ctx):
        failed = set()
        for index, (event, record) in enumerate(zip(events, ctx.records, strict=True)):
            if event == "a1" and record.attempt == 1:
                ctx.fail(index, ValueError())
                failed.add(record.key)
            elif record.key not in failed:
                applied.append(event)

    start_with_backlog(rig, ["a1", "b1", "a2", "b2"], key=lambda event: event[0])
    rig.await_commit(4)
    assert applied == ["b1", "b2", "a1", "a2"]


def test_retry_all_repeats_the_whole_batch_and_then_isolates_the_failure(rig):
    rig.define(errorHandling={"batchPolicy": "retry-all"})
    calls = []

    @rig.consumer.on_batch
    def handle(events: list[int], ctx):
        calls.append(events)
        if 5 in events:
            raise ValueError

    start_with_backlog(rig, range(8))
    rig.await_commit(8)
    assert calls[:3] == [list(range(8))] * 3
    assert dead(rig) == [5]


def test_stop_at_failure_commits_up_to_it_alerts_and_can_be_unstuck(rig):
    rig.define(errorHandling={"batchPolicy": "stop-at-failure"})
    applied = []

    @rig.consumer.on_batch
    def handle(events: list[int], ctx):
        for index, event in enumerate(events):
            if event == 4:
                return ctx.fail(index, ValueError("bad"))
            applied.append(event)
        return None

    instance = start_with_backlog(rig, range(8))
    assert until(lambda: instance.problem("stopped")).offset == 4
    until(lambda: rig.committed() == 4)
    assert (applied, dead(rig)) == ([0, 1, 2, 3], [])
    rig.control(skips=(Skip(topic=rig.topic, partition=0, offset=4),))
    rig.await_commit(8)
    assert (applied, dead(rig)) == ([0, 1, 2, 3, 5, 6, 7], [4])
    assert instance.problem("stopped") is None


def test_batches_and_single_records_of_different_types_keep_their_order(rig):
    rig.define(payload={"unknownTypes": "skip"})
    calls = []
    rig.consumer.on_batch("many")(lambda events, ctx: calls.append([e["n"] for e in events]))
    rig.consumer.on("one")(lambda event, ctx: calls.append(event["n"]))
    types = ["many", "other", "many", "one", "one", "many"]
    start_with_backlog(rig, [{"eventType": type_, "n": n} for n, type_ in enumerate(types)])
    rig.await_commit(6)
    assert calls == [[0, 2], 3, 4, [5]]
