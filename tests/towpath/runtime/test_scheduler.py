"""The scheduler against a model, under any order of arrivals, failures, recalls and holds."""

from collections import defaultdict

from confluent_kafka import Message
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from towpath.definition import Definition
from towpath.runtime.record import Record, Source
from towpath.runtime.scheduler import Job, Scheduler

PARTITIONS = st.integers(0, 1)


def scheduler_for(**settings):
    definition = Definition.model_validate({"name": "c", "topic": "t", "groupId": "g", **settings})
    scheduler = Scheduler(definition, whole_batches=True)
    sources = (Source("c", "g", "t", "", number, "source", None, None) for number in range(2))
    return scheduler, [scheduler.assign(source, 0) for source in sources]


def arrive(scheduler, partition, keys):
    offsets = enumerate(keys, partition.offsets.next)
    records = [Record(Message(key=key), partition.source, offset) for offset, key in offsets]
    scheduler.add(partition, records, [1] * len(records))
    return records


class SchedulerModel(RuleBasedStateMachine):
    @initialize(
        scope=st.sampled_from(["key", "partition", "none"]),
        concurrency=st.integers(1, 4),
        size=st.integers(1, 6),
    )
    def set_up(self, scope, concurrency, size):
        self.scope, self.concurrency, self.now = scope, concurrency, 0
        self.scheduler, self.partitions = scheduler_for(
            ordering={"scope": scope}, concurrency=concurrency, maxPollRecords=size
        )
        self.unhandled = defaultdict(list)  # By lane, in offset order.
        self.reached = {}  # For each running job, what its worker has drawn.

    def lane(self, record):
        within = {"key": record.key, "partition": None, "none": record.position}[self.scope]
        return record.source.partition, within

    @rule(number=PARTITIONS, keys=st.lists(st.sampled_from([None, b"a", b"b", b"c"]), min_size=1))
    def records_arrive(self, number, keys):
        for record in arrive(self.scheduler, self.partitions[number], keys):
            self.unhandled[self.lane(record)].append(record)

    @rule(probe=st.booleans())
    def job_starts(self, probe):
        self.start(probe)

    def start(self, probe=False):
        if job := self.scheduler.start(self.now, 1 if probe else 99, probe=probe):
            assert not job.partition.holds
            self.reached[job] = []
        return job

    @precondition(lambda self: self.reached)
    @rule(data=st.data())
    def worker_steps(self, data):
        self.step(data.draw(st.sampled_from(list(self.reached))))

    def step(self, job):
        """Finishes the record in hand, and draws the next."""
        reached = self.reached[job]
        if reached:
            assert self.unhandled[self.lane(reached[-1])].pop(0) is reached[-1]
        if (record := next(job.cursor, None)) is None:
            self.end(job, done=reached)
            return
        assert self.unhandled[self.lane(record)][0] is record, "out of order"
        assert not any(record in other for other in self.reached.values()), "running twice"
        reached.append(record)

    @precondition(lambda self: any(self.reached.values()))
    @rule(data=st.data())
    def record_fails(self, data):
        job = data.draw(st.sampled_from([job for job, reached in self.reached.items() if reached]))
        *done, failed = self.reached[job]
        self.end(job, done=done, kept=[failed])
        self.scheduler.sleep(Job(job.partition, [failed]), self.now + 1)

    def end(self, job, done, kept=()):
        del self.reached[job]
        self.scheduler.settle(job.partition, done)
        unrun = [record for record in job.records if record not in (*done, *kept)]
        self.scheduler.finish(job, unrun=unrun, kept=kept)

    @precondition(lambda self: self.reached)
    @rule(data=st.data(), stepwise=st.booleans())
    def job_is_recalled(self, data, stepwise):
        job = data.draw(st.sampled_from(list(self.reached)))
        self.scheduler.recall(job, stepwise=lambda: stepwise)

    @rule(number=PARTITIONS)
    def pause_changes(self, number):
        self.partitions[number].holds ^= {"paused"}
        self.scheduler.reconsider(self.partitions[number])

    @rule()
    def time_passes(self):
        self.now += 1
        self.scheduler.wake_due(self.now)

    @invariant()
    def nothing_unhandled_is_committable(self):
        assert len(self.scheduler.running) <= self.concurrency
        for (number, _), records in self.unhandled.items():
            assert all(self.partitions[number].offsets.committable <= r.position for r in records)

    def teardown(self):
        """From any state, everything gets handled in the end."""
        for number, partition in enumerate(getattr(self, "partitions", ())):
            if partition.holds:
                self.pause_changes(number)
        if hasattr(self, "scheduler"):
            self.time_passes()
            while self.start() or self.reached:
                self.step(next(iter(self.reached)))
            assert not any(self.unhandled.values())
            assert all(p.offsets.committable == p.offsets.next for p in self.partitions)


TestKeysInOrderAndNothingLost = SchedulerModel.TestCase


def test_a_free_worker_goes_to_the_partition_with_the_fewest_running():
    settings = {"ordering": {"scope": "none"}, "concurrency": 4, "maxPollRecords": 1}
    scheduler, (slow, quick) = scheduler_for(**settings)
    arrive(scheduler, slow, [None] * 20)
    assert [scheduler.start(0).partition for _ in range(3)] == [slow] * 3
    arrive(scheduler, quick, [None] * 20)
    for _ in range(5):
        job = scheduler.start(0)
        assert job.partition is quick
        scheduler.finish(job)
