import os
import re
import signal
import socket

import psycopg
import pytest

from controlplane.demo.client import Client
from controlplane.stack.ports import is_free
from tests.support import until


def first_password(run):
    return re.search(r"Sign in as admin with the password (\w+)", run.output)[1]


def signed_in(run):
    admin = Client(run.url)
    admin.sign_in("admin", first_password(run))
    return admin


def test_up_makes_an_admin_and_keeps_the_data_even_if_it_is_killed(towpath_server, home):
    first = towpath_server("up").ready()
    admin = signed_in(first)
    assert list(admin.each("clusters/")) == []
    admin.post("teams/", name="search")

    rival = towpath_server("up")
    assert rival.status() == 1
    assert f"already running on {home}" in rival.output
    beside = towpath_server("verify_audit")
    assert beside.status() == 0, beside.output

    first.stop(signal.SIGKILL)
    second = towpath_server("up", PORT=str(first.port)).ready()

    assert first_password(second) == first_password(first)
    assert [team["name"] for team in signed_in(second).each("teams/")] == ["search"]
    assert second.stop(signal.SIGHUP) == 0
    assert len(second.ports) == 3
    assert all(map(is_free, first.ports + second.ports))


def test_a_signal_during_the_start_stops_what_has_started(towpath_server):
    run = towpath_server("up")
    until(lambda: "PostgreSQL is up" in run.output, timeout=240)

    assert run.stop(signal.SIGTERM) == 0
    assert all(map(is_free, run.ports))


def test_a_part_that_dies_is_named_with_its_log(towpath_server, home):
    run = towpath_server("up").ready()
    pid = (home / "server/postgresql/data/postmaster.pid").read_text().split()[0]

    os.kill(int(pid), signal.SIGKILL)

    assert run.status() == 1
    log = home / "server/logs/postgresql.log"
    assert f"PostgreSQL was ended by signal 9. Its log is {log}" in run.output
    assert all(map(is_free, run.ports))


@pytest.mark.parametrize("command", ["up", "demo"])
def test_a_port_in_use_is_named(towpath_server, command):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        run = towpath_server(command, PORT=str(port))

        assert run.status() == 1
    assert f"cannot listen on port {port}" in run.output


def test_named_servers_are_used_and_the_demo_refuses_real_accounts(
    towpath_server, postgres, valkey, kafka
):
    named = {"DATABASE_URL": postgres.create_database(), "CELERY_BROKER_URL": valkey.url_of(2)}
    up = towpath_server("up", **named).ready()
    assert up.ports == [up.port]
    with psycopg.connect(named["DATABASE_URL"]) as db:
        assert db.execute("select username from accounts_user").fetchall() == [("admin",)]
    assert up.stop() == 0

    demo = towpath_server("demo", KAFKA_BOOTSTRAP_SERVERS=kafka.bootstrap, **named)

    assert demo.status() == 1
    assert "accounts that the demo does not know" in demo.output


def test_a_command_with_no_settings_says_which_are_missing(towpath_server):
    run = towpath_server("migrate", CELERY_BROKER_URL="memory://")

    assert run.status() == 1
    assert "Set DATABASE_URL, TOWPATH_SECRET_KEY in the environment" in run.output
