import threading
from contextlib import closing

import pytest

from tests.towpath.runtime.rig import Rig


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
