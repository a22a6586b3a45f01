"""One consumer on the real product and broker, with traffic, for a test to make ill."""

import itertools
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
from confluent_kafka import Consumer, Producer

from tests.support import unique, until

PATIENCE = 150


class Case(ExitStack):
    def __init__(self, product, kafka, folder):
        super().__init__()
        self.product, self.kafka, self.name = product, kafka, unique("patient")
        self.owner, self.topic = product.client("owner"), self.name
        self._folder, self._ended = folder, threading.Event()
        self.rates = [3, 3, 3]
        """Records a second, for each partition."""
        self.environment = {}

    def register(self, **settings):
        self.kafka.create_topic(self.topic, len(self.rates))
        definition = {
            "name": self.name,
            "cluster": self.product.cluster,
            "topic": self.topic,
            "groupId": self.name,
            "owner": {"team": self.product.team, "runbook": "https://wiki.example/patient"},
            "observability": {"lagAlertSeconds": 6},
            **settings,
        }
        approval = self.owner.post("consumers/", definition=definition)["approval"]
        self.product.client("reviewer").post(f"approvals/{approval['id']}/approve/")

    def admit(self, **settings):
        """A managed consumer, running, whose usual state Towpath has learnt."""
        self.register(**settings)
        self.start()
        self.feed()
        until(lambda: self._usual_samples() >= 3, PATIENCE, "its usual state to be learnt")

    def start(self, version="1.0"):
        until(self._is_published, PATIENCE, "the control record")
        environment = self.environment | {
            "KAFKA_BOOTSTRAP_SERVERS": self.kafka.bootstrap,
            "TOWPATH_URL": self.product.url,
            "TOWPATH_TOKEN": self.owner.post(f"consumers/{self.name}/tokens/")["token"],
            "TOWPATH_CONSUMER": self.name,
            "TOWPATH_APP_VERSION": version,
            "AILMENT_FILE": str(self._folder / self.name),
        }
        log = self.enter_context((self._folder / f"{self.name}.log").open("ab"))
        command = [sys.executable, "-m", "towpath", "run", "patient:consumer"]
        self.process = self.enter_context(
            subprocess.Popen(
                command, cwd=Path(__file__).parent, env=os.environ | environment, stderr=log
            )
        )
        self.callback(self.process.kill)

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def ail(self, ailment):
        draft = self._folder / f"{self.name}.draft"
        draft.write_text(ailment)
        draft.rename(self._folder / self.name)

    def feed(self):
        producer = Producer({"bootstrap.servers": self.kafka.bootstrap})
        numbers, owed, before = itertools.count(), [0.0] * len(self.rates), time.monotonic()

        def step():
            nonlocal before
            elapsed, before = time.monotonic() - before, time.monotonic()
            for partition, rate in enumerate(self.rates):
                due, owed[partition] = divmod(owed[partition] + rate * elapsed, 1)
                for number in itertools.islice(numbers, int(due)):
                    producer.produce(self.topic, json.dumps({"n": 1}), str(number), partition)
            producer.flush(10)
            time.sleep(0.1)

        self.repeat(step)

    def member(self, **settings):
        """A consumer of the group that is not ours."""
        group = {"group.id": self.name, "auto.offset.reset": "earliest", "client.id": unique("m")}
        consumer = Consumer({"bootstrap.servers": self.kafka.bootstrap, **group, **settings})
        consumer.subscribe([self.topic])
        return consumer

    def repeat(self, step):
        def loop():
            while not self._ended.is_set():
                step()

        thread = threading.Thread(target=loop, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._ended.set)

    def status(self):
        return self.owner.get(f"consumers/{self.name}/")["status"]

    def diagnosed(self, cause):
        """Waits for this cause, and for it to hold while the watcher takes its next readings."""
        seen = []

        def has_held():
            time.sleep(1)
            seen.append(self.status())
            causes = [status["diagnosis"] and status["diagnosis"]["cause"] for status in seen[-4:]]
            return causes == [cause] * 4

        try:
            until(has_held, PATIENCE, cause)
        except AssertionError as error:
            raise AssertionError(f"{error}. It said: {seen[::-10]}") from None
        return seen[-1]["diagnosis"]

    def _is_published(self):
        return self._read("published_version > 0 FROM consumers_consumer")

    def _usual_samples(self):
        return self._read(
            "(SELECT count(*) FROM jsonb_array_elements(usual) s WHERE s ->> 2 IS NOT NULL) "
            "FROM consumers_baseline JOIN consumers_consumer ON id = consumer_id"
        )

    def _read(self, query):
        time.sleep(0.5)
        with psycopg.connect(self.product.parts.environment["DATABASE_URL"]) as database:
            row = database.execute(f"SELECT {query} WHERE name = %s", (self.name,)).fetchone()
        return row[0] if row else 0
