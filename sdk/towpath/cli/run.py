"""`towpath run`."""

import logging
import os
import pkgutil
import sys
from pathlib import Path

import click

from towpath.consumer import Consumer
from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.files import DefinitionError, definition_named
from towpath.review import review


@click.command()
@click.argument("target", metavar="MODULE:NAME")
@click.option(
    "--definition",
    "file",
    type=click.Path(path_type=Path),
    help="Run from this file, with no control plane.",
)
@click.option(
    "--name",
    envvar="TOWPATH_CONSUMER",
    help="The consumer's name in Towpath, where it is not the one in the code.",
)
@click.option(
    "--processes",
    type=click.IntRange(1, 256),
    default=1,
    envvar="TOWPATH_PROCESSES",
    help="Run this many processes, for handlers that are bound by CPU.",
)
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    envvar="TOWPATH_METRICS_PORT",
    help="Serve /metrics, /healthz and /readyz here. Further processes take the next ports.",
)
@click.option(
    "--host",
    default="0.0.0.0",
    envvar="TOWPATH_METRICS_HOST",
    show_default=True,
    help="The address for --port.",
)
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    envvar="TOWPATH_LOG_LEVEL",
    help="Used unless the application has set up logging itself.",
)
@click.option("--sibling", type=int, hidden=True)
@click.option("--parent", type=int, hidden=True)
def run(
    target: str,
    file: Path | None,
    name: str | None,
    processes: int,
    port: int | None,
    host: str,
    log_level: str,
    sibling: int | None,
    parent: int | None,
) -> None:
    """Run a managed consumer.

    Its definition comes from the control topic. The environment gives KAFKA_BOOTSTRAP_SERVERS
    and, for reports, TOWPATH_URL and TOWPATH_TOKEN.
    """
    from towpath.runtime.endpoint import serve
    from towpath.runtime.environment import Environment
    from towpath.runtime.instance import Instance
    from towpath.runtime.process import run_process
    from towpath.runtime.siblings import run_siblings

    try:
        consumer = load_consumer(target)
        consumer.name = name or consumer.name
        logging.basicConfig(level=log_level.upper(), format="%(asctime)s %(levelname)s %(message)s")
        definition = _approved_by_review(file, consumer) if file else None
        environment = Environment.read(os.environ)
        if processes > 1 and sibling is None:
            sys.exit(run_siblings(processes))
        instance = Instance(consumer, environment, definition, sibling or 0)
        if port:
            serve(instance, host, port + (sibling or 0))
    except (SetupError, DefinitionError) as error:
        raise click.ClickException(str(error)) from error
    sys.exit(run_process(instance, parent=parent))


def load_consumer(target: str) -> Consumer:
    module, _, name = target.partition(":")
    if not name or module.endswith(".py") or "/" in module:
        raise SetupError(f"Name the consumer as MODULE:NAME, like `ledger:consumer`, not {target}.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = getattr(pkgutil.resolve_name(f"{module}:"), name, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports is not.
        raise SetupError(
            f"There is no module {module}. Run this from the folder that holds it, or install it."
        ) from error
    if not isinstance(found, Consumer):
        raise SetupError(f"{module} has no `{name} = towpath.Consumer(...)`.")
    return found


def _approved_by_review(file: Path, consumer: Consumer) -> Definition:
    """With no second person to approve it, a definition must at least pass the review."""
    definition = definition_named(consumer.name, file)
    if blocking := review(definition).blocking:
        reasons = "".join(f"\n- {item.evidence} {item.fix}" for item in blocking)
        raise SetupError(f"The review blocks {consumer.name}:{reasons}")
    return definition
