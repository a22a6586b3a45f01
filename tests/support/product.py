"""The real web server, Celery worker and beat, and watcher, with the demo's logins and cluster."""

from contextlib import closing
from dataclasses import dataclass

import pytest

from controlplane.demo.company import Company, set_up_company
from controlplane.stack.ports import free_port
from controlplane.stack.processes import Launcher
from controlplane.stack.product import Product


@dataclass(frozen=True)
class RunningProduct(Company):
    """The keys of `demo.json`, `client(role)` for the API, and `parts` for the processes."""

    parts: Product


@pytest.fixture(scope="session")
def product(postgres, valkey, kafka, tmp_path_factory):
    """Its logs stay in pytest's temporary folder."""
    folder = tmp_path_factory.mktemp("product")
    with closing(Launcher(folder)) as launcher:
        parts = Product(
            launcher,
            folder / "secrets",
            port=free_port(),
            database_url=postgres.create_database(),
            broker_url=valkey.url_of(1),
            demo=True,
        )
        parts.start()
        yield RunningProduct(**vars(set_up_company(parts, kafka.bootstrap)), parts=parts)
        for process in parts.processes.values():
            assert process.running, process.failure()
