"""Fixtures for real servers. Each starts when a test first asks for it."""

import shutil
from contextlib import closing, contextmanager

import pytest

from controlplane.stack.postgres import Postgres
from controlplane.stack.processes import Launcher
from controlplane.stack.valkey import Valkey
from tests.support.kafka import Broker
from tests.support.wait import unique


class Database(Postgres):
    # Tests end processes, never the machine, so what the kernel has accepted is safe.
    settings = {**Postgres.settings, "fsync": "off", "max_connections": "200"}

    def create_database(self):
        return self.ensure_database(unique("test"))


@contextmanager
def running(kind, tmp_path_factory):
    """The server's data goes when it stops. Its log stays, in pytest's temporary folder."""
    folder = tmp_path_factory.mktemp(kind.name.lower())
    with closing(Launcher(folder)) as launcher:
        server = kind(launcher, folder / "server")
        server.start()
        yield server
    shutil.rmtree(server.folder)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with running(Broker, tmp_path_factory) as server:
        yield server


@pytest.fixture
def own_kafka(tmp_path_factory):
    """A broker that the test may stop or kill."""
    with running(Broker, tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with running(Database, tmp_path_factory) as server:
        yield server


@pytest.fixture
def own_postgres(tmp_path_factory):
    """A PostgreSQL server that the test may stop or kill."""
    with running(Database, tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    with running(Valkey, tmp_path_factory) as server:
        yield server


@pytest.fixture
def own_valkey(tmp_path_factory):
    """A Valkey server that the test may stop or kill."""
    with running(Valkey, tmp_path_factory) as server:
        yield server


@pytest.fixture(scope="session")
def django_db_modify_db_settings(postgres):
    """Put pytest-django's test database on the private server."""
    import environ
    from django.conf import settings

    address = environ.Env.db_url_config(postgres.url)
    for key in ("HOST", "PORT", "USER", "PASSWORD"):
        settings.DATABASES["default"][key] = address[key]
