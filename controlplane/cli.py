"""`towpath-server`. Commands import what they run when they run, so that each starts quickly."""

import os
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from controlplane.environment import BadSetting, given
from controlplane.serving import health
from controlplane.stack.errors import StackError
from controlplane.stack.files import running_environment
from controlplane.stack.ports import LOOPBACK

_SETTINGS = "controlplane.settings"
_REQUIRED = ("DATABASE_URL", "CELERY_BROKER_URL", "TOWPATH_SECRET_KEY")
_PASS_THROUGH = {"ignore_unknown_options": True, "help_option_names": []}

host_option = click.option(
    "--host", default=LOOPBACK, envvar="TOWPATH_HOST", show_default=True, show_envvar=True
)
port_option = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8000,
    envvar="PORT",
    show_default=True,
    show_envvar=True,
)


class Commands(click.Group):
    """Any name that is not one of ours goes to Django."""

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        return super().get_command(ctx, name) or django_command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (StackError, BadSetting, health.Unhealthy) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, epilog="Django's commands work too, such as migrate and verify_audit.")
def main() -> None:
    """Towpath, a control plane for Kafka consumers."""


@click.command(context_settings=_PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def django_command(ctx: click.Context, arguments: tuple[str, ...]) -> None:
    _django(str(ctx.info_name), *arguments)


@main.command()
@port_option
def demo(port: int) -> None:
    """Run Towpath with Kafka and a small shop on live traffic."""
    from controlplane.demo.start import start_demo
    from controlplane.stack.supervisor import supervise

    supervise("demo", port, start_demo)


@main.command()
@port_option
def up(port: int) -> None:
    """Run Towpath on this machine, for clusters of your own."""
    from controlplane.stack.supervisor import supervise
    from controlplane.stack.up import start_up

    supervise("server", port, start_up)


@main.command()
@host_option
@port_option
@click.option(
    "--workers", type=click.IntRange(1), default=2, envvar="WEB_CONCURRENCY", show_default=True
)
def web(host: str, port: int, workers: int) -> None:
    """Serve the pages and the API."""
    from controlplane.serving import static
    from controlplane.stack.web import WebServer

    _begin("web")
    folder, master = tempfile.mkdtemp(prefix="towpath-static-"), os.getpid()
    try:
        static.collect(Path(folder))
        WebServer(host, port, workers).run()
    finally:
        if os.getpid() == master:  # Forked workers leave by this way too.
            shutil.rmtree(folder)


@main.command(context_settings=_PASS_THROUGH)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def worker(options: tuple[str, ...]) -> None:
    """Run jobs, such as replays. Takes Celery's options."""
    # Jobs wait on Kafka and PostgreSQL, and librdkafka does not survive a fork: so, threads.
    alone = ("--without-gossip", "--without-mingle", "--without-heartbeat")
    _celery("worker", "--pool=threads", "--concurrency=4", *alone, *options)


@main.command(context_settings=_PASS_THROUGH)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def beat(options: tuple[str, ...]) -> None:
    """Wake the workers on a schedule. Takes Celery's options."""
    _celery("beat", "--scheduler=celery.beat:Scheduler", *options)  # This one keeps no file.


@main.command(context_settings=_PASS_THROUGH)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def watcher(arguments: tuple[str, ...]) -> None:
    """Read topics, offsets and dead letters from Kafka."""
    _begin("watcher", arguments)
    _django("watcher", *arguments)


@main.command("health")
@click.argument("part", type=click.Choice(["web", *health.NEEDS]))
@host_option
@port_option
def check_health(part: str, host: str, port: int) -> None:
    """Fail unless that process is at work on this machine."""
    if part == "web":
        health.check_web(host, port)
    else:
        health.check(part)
    click.echo("ok")


def _django(*arguments: str) -> None:
    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    _configure()
    try:
        execute_from_command_line([sys.argv[0], *arguments])
    except OperationalError as error:
        from controlplane.serving.logs import describe

        raise click.ClickException(f"Cannot use PostgreSQL. {describe(error)}") from None


def _celery(part: str, *options: str) -> None:
    _begin(part, options)
    from controlplane.celery import app
    from controlplane.serving.celery_health import watch

    watch(app, part)
    app.start(["--quiet", part, *options])


def _begin(part: str, options: tuple[str, ...] = ()) -> None:
    """Returns once a long-lived process may work on the database."""
    import django
    from django.core.management.base import CommandError

    _configure()
    if "--help" in options:
        return
    django.setup()
    from controlplane.serving import starting

    try:
        starting.begin(part)
    except CommandError as error:
        raise click.ClickException(str(error)) from None


def _configure() -> None:
    """With no database named, join the `demo` or `up` that is running on this TOWPATH_HOME."""
    if os.environ.setdefault("DJANGO_SETTINGS_MODULE", _SETTINGS) != _SETTINGS:
        return
    if not given("DATABASE_URL"):
        os.environ.update(running_environment())
    if missing := [name for name in _REQUIRED if not given(name)]:
        raise click.ClickException(
            f"Set {', '.join(missing)} in the environment or through NAME_FILE, "
            "or run this while `towpath-server up` or `towpath-server demo` is running."
        )
    import_module(_SETTINGS)  # A bad value is then refused before anything starts.


if __name__ == "__main__":
    main()
