import threading
from contextlib import ExitStack, closing

import pytest

from tests.towpath.bank import Bank
from tests.towpath.runtime.rig import Rig
from towpath import Consumer
from towpath.testing import Harness


@pytest.fixture
def rig(kafka, tmp_path):
    with closing(Rig(kafka, tmp_path)) as rig:
        yield rig


@pytest.fixture
def own_rig(own_kafka, tmp_path):
    """On a broker that the test may stop."""
    with closing(Rig(own_kafka, tmp_path)) as rig:
        yield rig


@pytest.fixture
def gate(rig):
    """Something for a handler to block on. It opens before the instances are stopped."""
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def bank(postgres):
    return Bank(postgres)


@pytest.fixture
def bank_rig(rig, bank):
    rig.database_url = bank.url
    return rig


@pytest.fixture
def harness_for(bank):
    """Makes a harness around a handler, on the bank's database."""
    with ExitStack() as stack:

        def make(handler, definition, *, batch=False, events=()):
            consumer = Consumer("ledger")
            (consumer.on_batch if batch else consumer.on)(handler)
            harness = Harness(consumer, {"topic": "t", **definition}, database_url=bank.url)
            for event in events:
                harness.send(event, key=event["account"])
            return stack.enter_context(harness)

        yield make
