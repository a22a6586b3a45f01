import pytest

from tests.controlplane.world import World


@pytest.fixture
def world(db):
    return World()


@pytest.fixture
def kafka_world(db, kafka):
    return World(kafka.bootstrap)
