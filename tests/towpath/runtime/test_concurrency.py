"""How much runs at once, and how much is held in memory."""

import asyncio
import threading
import time
from collections import defaultdict

import pytest

from tests.support import until


@pytest.mark.parametrize("style", ["plain", "async"])
def test_keys_in_order_with_more_concurrency_than_partitions(rig, style):
    rig.define(concurrency=16, ordering={"key": "id"})
    rig.send(range(640), key=lambda n: str(n % 32))
    running, seen, widths = [], defaultdict(list), []

    def enter(event, ctx):
        running.append(ctx.key)
        widths.append(len(running))
        seen[ctx.key].append((event, running.count(ctx.key)))

    def plain(event, ctx):
        enter(event, ctx)
        time.sleep(0.03)
        running.remove(ctx.key)

    async def on_the_loop(event, ctx):
        enter(event, ctx)
        await asyncio.sleep(0.03)
        running.remove(ctx.key)

    rig.consumer.on(plain if style == "plain" else on_the_loop)
    rig.start()
    rig.await_commit(640)
    assert seen == {b"%d" % key: [(n, 1) for n in range(key, 640, 32)] for key in range(32)}
    assert max(widths) == 16


def test_by_default_a_partition_runs_one_record_at_a_time_beside_the_others(rig):
    rig.define(partitions=3, concurrency=8)
    rig.send(range(9), partition=lambda n: n % 3)
    together, seen = threading.Barrier(3), defaultdict(list)

    @rig.consumer.on()
    def meet(event, ctx):
        seen[ctx.partition].append(event)
        together.wait(30)

    rig.start()
    rig.await_commit(9)
    assert seen == {0: [0, 3, 6], 1: [1, 4, 7], 2: [2, 5, 8]}


def test_a_record_that_hangs_among_quick_ones_holds_up_only_its_own_key(rig, gate):
    rig.define(concurrency=2, ordering={"key": "id"})
    rig.send(range(3000), key=str)
    seen = []
    rig.consumer.on(lambda event, ctx: gate.wait() if event == 1500 else seen.append(event))
    rig.start()
    until(lambda: len(seen) == 2999)
    until(lambda: rig.committed() == 1500)


@pytest.mark.parametrize("limits", [{"inFlightRecords": 200}, {"inFlightBytes": 200_000}])
def test_a_blocked_partition_stays_within_the_limits_and_starves_no_other(rig, gate, limits):
    rig.define(partitions=2, concurrency=2, limits=limits)
    rig.consumer.on(lambda event, ctx: ctx.partition or gate.wait())
    rig.send(["x" * 998] * 5000)
    instance = rig.start()
    until(lambda: instance.report().gauges.get("in_flight_records"))
    rig.send(["x" * 998] * 2000, partition=lambda _: 1)
    held = []
    until(
        lambda: (
            held.append(instance.report().gauges["in_flight_records"]) or rig.committed(1) == 2000
        )
    )
    assert max(held) <= 200
    gate.set()
    rig.await_commit(7000)
    assert instance.count("records_processed") == 7000


def test_the_rate_limit_is_never_exceeded(rig):
    rig.define(partitions=2, concurrency=8, limits={"recordsPerSecond": 100})
    rig.send(range(150), partition=lambda n: n % 2)
    times = []
    rig.consumer.on(lambda event, ctx: times.append(time.monotonic()))
    began = time.monotonic()
    rig.start()
    rig.await_commit(150)
    assert all(n <= (moment - began) * 100 for n, moment in enumerate(sorted(times)))


def test_a_handler_at_its_own_limit_takes_no_worker_from_another(rig, gate):
    rig.define(concurrency=4, ordering={"scope": "none"})
    rig.send([{"eventType": "slow"}] * 20 + [{"eventType": "quick"}] * 20)
    slow, quick = [], []
    rig.consumer.on("slow", concurrency=2)(lambda event, ctx: (slow.append(1), gate.wait()))
    rig.consumer.on("quick")(lambda event, ctx: quick.append(1))
    instance = rig.start()
    until(lambda: len(quick) == 20)
    assert len(slow) == 2
    gate.set()
    rig.await_commit(40)
    assert (len(slow), instance.count("retries"), instance.count("records_received")) == (20, 0, 40)


def test_a_plain_handler_beside_an_async_one_does_not_block_the_loop(rig, gate):
    rig.define(concurrency=2, ordering={"scope": "none"})
    rig.send([{"eventType": "plain"}, {"eventType": "async"}])
    rig.consumer.on("plain")(lambda event, ctx: gate.wait())

    @rig.consumer.on("async")
    async def release(event, ctx):
        gate.set()

    rig.start()
    rig.await_commit(2)


def test_several_processes_share_the_partitions_and_stop_together(rig):
    rig.define(partitions=4)
    process = rig.spawn("consumer.on(lambda event, ctx: note(os.getpid()))", "--processes", "2")

    def both_have_worked():
        rig.send(range(4), partition=lambda n: n)
        return len(set(rig.notes())) == 2

    until(both_have_worked)
    process.terminate()
    assert process.wait(30) == 0
    assert process.log().count("has stopped") == 2
