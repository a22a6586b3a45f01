"""A company's worth of consumers, dead letters and history, in a database of its own.

Django is bound to one database, so the modules that need it run in a child: see `Estate.run`.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.bench import Bench
from controlplane.stack.ports import free_port
from controlplane.stack.processes import PYTHON, Launcher, Process
from controlplane.stack.product import Product
from tests.support import unique


@dataclass(frozen=True)
class Estate:
    launcher: Launcher
    product: Product
    """None of its processes is started."""
    database: str
    facts: dict[str, Any]
    """What seeding has told: the `pages`, the `busiest` consumer, and the `reporters`' secrets."""

    def run(self, function: str, *arguments: Any) -> Any:
        """Calls `module.function` of this package with Django set up, and JSON both ways."""
        with tempfile.TemporaryDirectory() as folder:
            letter = Path(folder, "call.json")
            letter.write_text(json.dumps(arguments))
            unlimited = {"TOWPATH_RATE_PERSON": "0", "TOWPATH_RATE_TOKEN": "0"}
            self.launcher.start(
                function,
                [*PYTHON, __name__, function, letter],
                env=self.product.environment | unlimited,
            ).finish()
            return json.loads(letter.read_text())

    @contextmanager
    def serving(self) -> Iterator[Process]:
        self.product.start_part("web")
        web = self.product.processes["web"]
        web.wait_until(self.product.answers)
        yield web
        web.stop()

    def ask(self, query: str) -> Any:
        with psycopg.connect(self.product.environment["DATABASE_URL"]) as db:
            return db.execute(query).fetchone()[0]


@contextmanager
def estate(bench: Bench, consumers: int, records: int) -> Iterator[Estate]:
    """With that many dead letters, and as many audit events."""
    base = bench.shared(_founded, "with_one_of_everything" if records else "with_one_consumer")
    with _on_new_database(bench, base.product.folder, base.database) as grown:
        grown.facts.update(base.facts)
        grown.facts.update(grown.run("seeding.grow", base.facts["busiest"], consumers, records))
        yield grown


def estate_of(bench: Bench, records: int) -> Estate:
    """With a consumer to each thousand dead letters. All tiny sizes share one estate."""
    return bench.shared(estate, max(2, records // 1000), max(500, records))


@contextmanager
def _founded(bench: Bench, how: str) -> Iterator[Estate]:
    with _on_new_database(bench, bench.folder / unique("secrets"), "template0") as base:
        base.facts.update(base.run(f"founding.{how}", bench.kafka.bootstrap))
        yield base


@contextmanager
def _on_new_database(bench: Bench, secrets: Path, template: str) -> Iterator[Estate]:
    name = unique("estate")
    with psycopg.connect(bench.postgres.url, autocommit=True) as db:
        db.execute(f'create database "{name}" template "{template}"')
        with bench.launcher("estate") as launcher:
            product = Product(
                launcher,
                secrets,
                port=free_port(),
                database_url=bench.postgres.url_of(name),
                broker_url=bench.valkey.url_of(3),
                demo=False,
            )
            yield Estate(launcher, product, name, {})
        db.execute(f'drop database "{name}" with (force)')
