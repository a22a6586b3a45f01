"""One round: a consumer's processes, a flow of events, a schedule of faults, and its history."""

import json
import random
import time
from contextlib import ExitStack, closing

from tests.chaos.checker import History
from tests.chaos.faults import FAULTS, schedule
from tests.chaos.fleet import Fleet
from tests.chaos.ledger import Ledger
from tests.chaos.setups import PARTITIONS
from tests.chaos.witness import Witness
from tests.chaos.workload import Feeder
from tests.support import unique, until

_PROCESSES = 3
_PATIENCE = 120


class Round:
    def __init__(self, kafka, folder, setup, seed):
        self.kafka, self.setup, self._seed = kafka, setup, seed
        self._name = unique("chaos")
        self._topics = setup.topics(self._name)
        self._folder = folder / self._name  # The service takes its name from its folder.
        self._ledger = Ledger(self._folder)
        self.recoveries = []
        """Each fault's name, and the seconds from its start until every partition had moved."""

    def run(self, records, faults, kinds=FAULTS, on_recovery=lambda name, seconds: None):
        """Sends `records` or more. Raises if a process dies by itself, or progress stops."""
        rng = random.Random(self._seed)
        with ExitStack() as stack:
            self._set_up(stack)
            self.await_progress()
            for count, fault in enumerate(schedule(rng, faults, kinds), 1):
                self._feeder.target = len(self._feeder.sent) + self._share(records, faults, count)
                time.sleep(rng.uniform(0.02, 0.2))  # The fault lands somewhere in the burst.
                began = time.monotonic()
                fault(self, rng)
                self.await_progress()
                self.recoveries.append((fault.__name__, time.monotonic() - began))
                on_recovery(*self.recoveries[-1])
            self._feeder.finish()
            self._await(self._uncommitted, "to be committed to their ends")
            self.fleet.terminate(*self.fleet.members)
            self._witness.catch_up()
        witness = self._witness
        return History(
            events=self._feeder.sent,
            topics=self._topics,
            logs=witness.logs,
            copies=witness.copies,
            commits=witness.commits,
            handled=list(self._ledger.entries()),
            is_ordered=self.setup.is_ordered,
        )

    def await_progress(self):
        """Until every partition has committed an event that is not yet sent."""
        number = len(self._feeder.sent)
        self._await(lambda: self._witness.behind(number), "to move again")

    def _share(self, records, faults, count):
        """What is left to send, spread over this fault and those after it."""
        return -(-(records - len(self._feeder.sent)) // (faults - count + 1))

    def _set_up(self, stack):
        name, kafka = self._name, self.kafka
        for topic in self._topics:
            kafka.create_topic(topic, PARTITIONS, message_timestamp_type="LogAppendTime")
        self._folder.mkdir()
        definition = self._folder / "definition.yaml"
        consumers = {name: self.setup.definition(name)}
        definition.write_text(json.dumps({"kafkaConsumer": {"consumers": consumers}}))
        target = f"{self.setup.module}:{self.setup.handler}"
        self.fleet = Fleet(self._folder, target, definition, kafka.bootstrap, self._ledger)
        stack.callback(self.fleet.close)
        self._witness = stack.enter_context(closing(Witness(kafka, name, self._topics)))
        self._feeder = stack.enter_context(closing(Feeder(kafka.bootstrap, name, self._seed)))
        self.fleet.start(_PROCESSES)

    def _uncommitted(self):
        # Commits are taken first: a record's copy is on its retry topic before it is committed.
        committed = self._witness.committed.copy()
        self._witness.catch_up()
        return [
            address
            for address, log in self._witness.logs.items()
            if address[0] != self._topics[-1] and committed[address] < len(log)
        ]

    def _await(self, laggards, what):
        def none_is_left():
            self.fleet.check()
            return not laggards()

        try:
            until(none_is_left, _PATIENCE)
        except AssertionError as error:
            raise AssertionError(
                f"Waited for the partitions {laggards()} {what}. The logs are in {self._folder}"
            ) from error
