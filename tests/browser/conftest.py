import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from controlplane.stack.processes import PYTHON, Launcher
from tests.support import unique


class Service:
    """A consumer's topic, and its real process."""

    def __init__(self, product, kafka, launcher, folder):
        self.name, self.topic = unique("invoicer"), kafka.create_topic(partitions=2)
        self._url, self._kafka, self._launcher, self._folder = product.url, kafka, launcher, folder

    def start(self, token):
        environment = {
            "KAFKA_BOOTSTRAP_SERVERS": self._kafka.bootstrap,
            "TOWPATH_URL": self._url,
            "TOWPATH_TOKEN": token,
            "SERVICE_CONSUMER": self.name,
            "SERVICE_FOLDER": str(self._folder),
        }
        command = [*PYTHON, "towpath", "run", "service:consumer"]
        return self._launcher.start("Service", command, env=environment, cwd=Path(__file__).parent)

    def send(self, order, amount=1):
        value = json.dumps({"order": order, "amount": amount})
        record = {"key": order, "value": value, "headers": [("trace-id", f"trace-{order}")]}
        self._kafka.produce(self.topic, [record])

    def send_slow(self, count, seconds):
        value = json.dumps({"order": "slow", "amount": 1, "takes": seconds})
        self._kafka.produce(self.topic, [{"key": "slow", "value": value}] * count)

    def fix(self):
        (self._folder / "fixed").touch()

    def forget(self):
        for mark in self._folder.glob("handled-*"):
            mark.unlink()

    def has_handled(self, order):
        return (self._folder / f"handled-{order}").exists()

    def handled_at(self, order):
        return datetime.fromtimestamp((self._folder / f"handled-{order}").stat().st_mtime, UTC)


@pytest.fixture
def service(product, kafka, tmp_path):
    with closing(Launcher(tmp_path)) as launcher:
        yield Service(product, kafka, launcher, tmp_path)
