"""One round: a consumer's processes, a flow of events, a schedule of faults, and its history."""

import json
import random
import time
from contextlib import ExitStack, closing, suppress

from tests.chaos.books import Books
from tests.chaos.checker import History
from tests.chaos.faults import DATABASE_FAULTS, FAULTS, schedule
from tests.chaos.fleet import Fleet
from tests.chaos.ledger import Ledger
from tests.chaos.replayer import Replayer
from tests.chaos.setups import PARTITIONS
from tests.chaos.witness import Witness
from tests.chaos.workload import Feeder
from tests.support import unique, until

_PROCESSES = 3
_PATIENCE = 120


class Round:
    def __init__(self, kafka, postgres, folder, setup, seed):
        self.kafka, self.postgres, self.setup, self._seed = kafka, postgres, setup, seed
        self._books = Books(postgres) if setup.has_database else None
        self._name = unique("chaos")
        self._topics = setup.topics(self._name)
        self._folder = folder / self._name  # The service takes its name from its folder.
        self._ledger = Ledger(self._folder)
        self.recoveries = []
        """Each fault's name, and the seconds from its start until every partition had moved."""

    def run(self, records, faults, kinds=None, on_recovery=lambda name, seconds: None):
        """Sends `records` or more. Raises if a process dies by itself, or progress stops."""
        rng, books = random.Random(self._seed), self._books
        kinds = kinds or (FAULTS + DATABASE_FAULTS if books else FAULTS)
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
            if books:
                with suppress(AssertionError):  # The checks will say what is left undone.
                    until(self._is_at_rest, _PATIENCE)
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
            is_ordered=self.setup.sequence if books else self.setup.is_ordered,
            accounts=books.accounts() if books else None,
            parked=books.parked() if books else (),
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
        environment = {"KAFKA_BOOTSTRAP_SERVERS": kafka.bootstrap}
        environment |= self._books.environment if self._books else {}
        self.fleet = Fleet(self._folder, target, definition, environment, self._ledger)
        stack.callback(self.fleet.close)
        self._witness = stack.enter_context(closing(Witness(kafka, name, self._topics)))
        feeder = Feeder(kafka.bootstrap, name, self._seed, has_mishaps=self.setup.has_database)
        self._feeder = stack.enter_context(closing(feeder))
        if self._books:
            replayer = Replayer(kafka.bootstrap, self._witness, feeder.sent, *self._topics[-2:])
            self._replayer = stack.enter_context(closing(replayer))
        self.fleet.start(_PROCESSES)

    def _is_at_rest(self):
        """Looks in the order that a record moves: from a topic, to parking, to a dead letter."""
        self.fleet.check()
        committed = self._witness.committed.copy()
        if self._books.parked():
            return False
        self._witness.catch_up()
        return self._replayer.has_caught_up() and not self._beyond(committed)

    def _uncommitted(self):
        # Commits are taken first: a record's copy is on its retry topic before it is committed.
        committed = self._witness.committed.copy()
        self._witness.catch_up()
        return self._beyond(committed)

    def _beyond(self, committed):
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
                f"Waited for the partitions {laggards()} {what}. The test's own producer has "
                f"{self._feeder.undelivered} records undelivered. The logs are in {self._folder}"
            ) from error
