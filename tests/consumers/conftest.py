from tests.controlplane.conftest import kafka_world, world

__all__ = ["kafka_world", "world"]
