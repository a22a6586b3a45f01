"""The servers that every row shares."""

import tempfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from controlplane.demo.company import set_up_company
from controlplane.stack.ports import free_port
from controlplane.stack.postgres import Postgres
from controlplane.stack.processes import Launcher
from controlplane.stack.product import Product
from controlplane.stack.valkey import Valkey
from tests.support.kafka import Broker
from tests.support.product import RunningProduct
from tests.support.servers import Database

T = TypeVar("T")


class DurableDatabase(Database):
    """Unlike the tests' server, it waits for the disk at each commit."""

    settings = {
        **Postgres.settings,
        "max_connections": "200",
        "shared_buffers": "512MB",
        "max_wal_size": "2GB",
    }


class Bench:
    def __init__(self, folder: Path, kafka: Broker, postgres: Database, valkey: Valkey) -> None:
        self.folder = folder
        self.kafka = kafka
        self.postgres = postgres
        self.valkey = valkey
        self._shared: dict[Hashable, Any] = {}
        self._open = ExitStack()
        self._family = ""

    def launcher(self, name: str) -> AbstractContextManager[Launcher]:
        """Its processes stop with the block. `launcher.logs` is a folder of its own."""
        return closing(Launcher(Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.folder))))

    @contextmanager
    def product(self) -> Iterator[RunningProduct]:
        """Towpath's processes on a new database, with the demo's logins and this broker."""
        with self.launcher("product") as launcher:
            parts = Product(
                launcher,
                launcher.logs / "secrets",
                port=free_port(),
                database_url=self.postgres.create_database(),
                broker_url=self.valkey.url_of(2),
                demo=True,
            )
            parts.start()
            yield RunningProduct(**vars(set_up_company(parts, self.kafka.bootstrap)), parts=parts)

    def shared(self, make: Callable[..., AbstractContextManager[T]], *arguments: Hashable) -> T:
        """Enters `make(bench, *arguments)` once, and keeps it for the rest of these rows."""
        if (make, arguments) not in self._shared:
            self._shared[make, arguments] = self._open.enter_context(make(self, *arguments))
        return self._shared[make, arguments]

    def turn_to(self, family: str) -> None:
        """What one family of rows has left running must not weigh on the next."""
        if family != self._family:
            self.close()
            self._family = family

    def close(self) -> None:
        self._shared.clear()
        self._open.close()


@contextmanager
def private_bench(folder: Path) -> Iterator[Bench]:
    with closing(Launcher(folder)) as launcher:
        kafka = Broker(launcher, folder / "kafka")
        postgres = DurableDatabase(launcher, folder / "postgres")
        valkey = Valkey(launcher, folder / "valkey")
        for server in (kafka, postgres, valkey):
            server.start()
        with closing(Bench(folder, kafka, postgres, valkey)) as bench:
            yield bench
