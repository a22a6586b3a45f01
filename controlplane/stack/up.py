"""`towpath-server up`: the product, on private servers unless the environment names others."""

import json
from typing import TypeVar

import click

from controlplane.environment import given
from controlplane.stack import tools
from controlplane.stack.files import environment_file
from controlplane.stack.postgres import Postgres
from controlplane.stack.product import ADMIN, Product
from controlplane.stack.server import Server
from controlplane.stack.supervisor import Supervisor, in_background, say
from controlplane.stack.valkey import Valkey

Kind = TypeVar("Kind", bound=Server)


def start_up(stack: Supervisor) -> None:
    product = start_product(stack, demo=False)
    if password := product.admin_password:
        advice = f"Sign in as {ADMIN} with the password {password}, then change it."
    else:
        advice = "Sign in with your account."
    announce(stack, product, advice)


def start_product(stack: Supervisor, *, demo: bool) -> Product:
    def database_url() -> str:
        if url := named(stack, "DATABASE_URL"):
            return url
        return start_server(stack, Postgres).ensure_database("towpath")

    def broker_url() -> str:
        return named(stack, "CELERY_BROKER_URL") or start_server(stack, Valkey).url

    database, broker = in_background(database_url), in_background(broker_url)
    product = Product(
        stack.product,
        stack.folder,
        port=stack.port,
        database_url=database.result(),
        broker_url=broker.result(),
        demo=demo,
    )
    product.start()
    stack.watch(*product.processes.values())
    stack.publish(environment_file(), json.dumps(product.environment))
    stack.progress("The web server, Celery and the watcher are up")
    return product


def named(stack: Supervisor, variable: str) -> str | None:
    if value := given(variable):
        stack.progress(f"Using {variable} from the environment")
    return value


def start_server(stack: Supervisor, kind: type[Kind], port: int | None = None) -> Kind:
    if not all(tool.installed for tool in kind.needs):
        stack.progress(f"Downloading {kind.name} (only this once)")
        tools.install(stack.servers, *kind.needs)
    server = kind(stack.servers, stack.folder / kind.name.lower(), port)
    server.start()
    stack.watch(server.process)
    stack.progress(f"{kind.name} is up, on port {server.port}")
    return server


def announce(stack: Supervisor, product: Product, advice: str) -> None:
    url = click.style(product.public_url, bold=True)
    say(
        f"\nTowpath is ready at {url}\n\n{advice}\n\nLogs are in {stack.logs}. Ctrl-C stops it all."
    )
