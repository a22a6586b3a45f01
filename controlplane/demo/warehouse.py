"""The warehouse's own database, where `stock-book` keeps its table and the runtime its inbox."""

from urllib.parse import urlsplit

import psycopg

from controlplane.environment import given
from controlplane.stack.postgres import Postgres
from controlplane.stack.processes import PYTHON
from controlplane.stack.product import Product
from controlplane.stack.supervisor import Supervisor
from controlplane.stack.up import start_server

_TABLE = "CREATE TABLE IF NOT EXISTS stock (sku text PRIMARY KEY, shelf text, held bigint)"


def set_up_warehouse(stack: Supervisor, product: Product) -> str:
    """Gives the database's address."""
    url = _private_server(stack, product).ensure_database("warehouse")
    with psycopg.connect(url) as database:
        database.execute(_TABLE)
    migrate, env = [*PYTHON, "towpath", "migrate"], {"TOWPATH_DATABASE_URL": url}
    stack.clients.start("Warehouse set-up", migrate, env=env).finish()
    return url


def _private_server(stack: Supervisor, product: Product) -> Postgres:
    """Towpath's, unless the environment names that: the demo adds no database to yours."""
    if given("DATABASE_URL"):
        return start_server(stack, Postgres)
    port = urlsplit(product.environment["DATABASE_URL"]).port
    return Postgres(stack.servers, stack.folder / Postgres.name.lower(), port)
