"""What an estate grows from. The permission tests' rules name every URL, so none is forgotten."""

from typing import Any
from unittest.mock import patch

from django.conf import settings
from django.core.management import call_command
from django.test.utils import setup_test_environment

from controlplane.alerts import network
from tests.controlplane.api.rules import every_rule
from tests.controlplane.api.scene import Scene
from tests.controlplane.world import World
from tests.support.kafka import Broker


class _RunningBroker(Broker):
    bootstrap = ""

    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap


def with_one_consumer(bootstrap: str) -> dict[str, Any]:
    return {"busiest": _world(bootstrap).approved().name}


def with_one_of_everything(bootstrap: str) -> dict[str, Any]:
    setup_test_environment()
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    # The scene's webhook is never looked up. No worker runs, so nothing is sent to it either.
    with patch.object(network, "refusal", return_value=None):
        scene = Scene(_world(bootstrap), _RunningBroker(bootstrap))
    reads = (rule for rule in every_rule(scene) if rule.method == "GET" and not rule.changes)
    pages = [rule.path for rule in reads if "admin" in rule.allowed]
    return {"busiest": scene.consumer.name, "pages": pages}


def _world(bootstrap: str) -> World:
    call_command("migrate", interactive=False, verbosity=0)
    return World(bootstrap)
