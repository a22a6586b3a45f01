"""The Compose file's commands and health checks, run from the wheel with no container engine."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sysconfig
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import metadata

import psycopg
import pytest
from packaging.requirements import Requirement

from controlplane.stack import tools
from controlplane.stack.ports import LOOPBACK, free_port
from controlplane.stack.postgres import as_user
from controlplane.stack.processes import Launcher
from controlplane.stack.product import direct_session
from tests.deployment.shell import ROOT, follow, shell
from tests.support import until

COMPOSE = tools.Tool("compose", "conda", ("docker-compose",))
PARTS = ("web", "worker", "beat", "watcher")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """What Docker would be sent, and the secrets that the manual has one make."""
    folder = tmp_path_factory.mktemp("project")
    sent = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    for name in (*sent, "docker-compose.yml"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    follow("deploying.md", "With Compose", {}, folder)
    return folder


@pytest.fixture(scope="module")
def compose(project):
    with closing(Launcher(project / "logs")) as launcher:
        tools.install(launcher, COMPOSE)
    program = next(path for path in COMPOSE.folder.rglob("docker-compose") if path.is_file())
    run = shell(f"'{program}' --profile '*' config --format json", {}, project)
    assert (run.returncode, run.stderr) == (0, "")
    return json.loads(run.stdout)


def with_their_needs(requirements):
    """Each package that an installer would take, with each of its extras that it would take."""
    found, waiting = set(), list(map(Requirement, requirements))
    while waiting:
        wanted = waiting.pop()
        for name, extra in {(wanted.name, extra) for extra in ("", *wanted.extras)} - found:
            found.add((name, extra))
            needs = map(Requirement, metadata.requires(name) or ())
            waiting += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    return found


@pytest.fixture(scope="module")
def entrypoint(project):
    """The wheel, in an environment that borrows from ours only what the wheel declares."""
    build = """
        python -m hatchling build --target wheel
        python -m venv --without-pip image
        uv pip install --quiet --offline --no-deps --python image dist/*.whl
    """
    run = shell(build, {}, project)
    assert run.returncode == 0, run.stderr
    [packages] = project.glob("image/lib/*/site-packages")
    wanted = tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]
    files = (file for name, _ in with_their_needs(wanted) for file in metadata.files(name))
    for top in {file.parts[0] for file in files} - {"..", "__pycache__"}:
        (packages / top).symlink_to(f"{sysconfig.get_path('purelib')}/{top}")
    return project / "image/bin/towpath-server"


def test_services_are_checked_and_only_loopback_is_published(compose):
    services = compose["services"]
    checked = {name for name, service in services.items() if "healthcheck" in service}
    assert checked == {*PARTS, "postgres", "valkey", "kafka", "demo"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {LOOPBACK}
    assert "secrets" not in services["demo"]
    assert "private" not in services["demo"]["networks"]


class Containers:
    """Gives each service its own command, settings and secrets, but the test's servers."""

    def __init__(self, compose, entrypoint, folder, addresses):
        self._compose, self._folder, self._addresses = compose, folder, addresses
        self._program = [entrypoint]
        (folder / "tmp").mkdir()
        if os.geteuid() == 0:
            shutil.chown(folder / "tmp", "nobody")
            self._program = [*as_user(pwd.getpwnam("nobody")), entrypoint]

    def _mounted(self, service, text):
        for secret in self._compose["services"][service]["secrets"]:
            file = self._compose["secrets"][secret["source"]]["file"]
            text = text.replace(f"/run/secrets/{secret['source']}", file)
        for volume in self._compose["services"][service]["volumes"]:
            text = text.replace(volume["target"], str(self._folder / "tmp"))
        return text

    def command(self, service, arguments=None):
        settings = self._compose["services"][service]
        variables = {k: self._mounted(service, v) for k, v in settings["environment"].items()}
        tmp = self._folder / "tmp"
        variables |= {"TMPDIR": tmp, "HOME": tmp, "TOWPATH_HOME": tmp / service, **self._addresses}
        return [
            *("env", "-i", *(f"{name}={value}" for name, value in variables.items())),
            *self._program,
            *(self._mounted(service, word) for word in arguments or settings["command"]),
        ]

    def run(self, service, arguments=None):
        command = self.command(service, arguments)
        return subprocess.run(command, cwd="/", capture_output=True, text=True, timeout=200)

    def is_healthy(self, service):
        form, program, *arguments = self._compose["services"][service]["healthcheck"]["test"]
        assert (form, program) == ("CMD", "towpath-server")
        return self.run(service, arguments).returncode == 0


def test_the_services_start_in_any_order_as_an_ordinary_user(
    project, compose, entrypoint, postgres, valkey, tmp_path
):
    database, port = postgres.create_database(), free_port()
    password = postgres.folder / "password"
    (project / "secrets/postgres-password").write_text(password.read_text() + "\n")
    addresses = {
        "DATABASE_URL": database.replace(f":{password.read_text()}", ""),
        "CELERY_BROKER_URL": valkey.url_of(5),
        "PORT": port,
    }
    containers = Containers(compose, entrypoint, tmp_path, addresses)

    with closing(Launcher(tmp_path)) as launcher, direct_session() as http:
        parts = {part: launcher.start(part, containers.command(part), cwd="/") for part in PARTS}
        for part, process in parts.items():
            process.wait_until(lambda log=process.log: "towpath-server migrate" in log.read_text())
            assert not containers.is_healthy(part)

        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(containers.run, ["migrate"] * 2))
        assert [run.returncode for run in runs] == [0, 0], runs
        assert sorted("No migrations to apply" in run.stdout for run in runs) == [False, True]
        made = containers.run("first-admin")
        assert made.returncode == 0, made.stderr
        for part, process in parts.items():
            process.wait_until(lambda part=part: containers.is_healthy(part))

        url = f"http://{LOOPBACK}:{port}"
        form = http.get(url)
        secret = (project / "secrets/admin-password").read_text().strip()
        http.headers["X-CSRFToken"] = http.cookies["towpath_csrf"]
        home = http.post(form.url, {"login": "admin", "password": secret})
        assert (home.status_code, home.url) == (200, f"{url}/")

        style = http.get(url + re.search(r"/static/[^\"]+tabler\.min\.\w{12}\.css", home.text)[0])
        assert style.headers["Content-Encoding"] == "gzip"
        assert "immutable" in style.headers["Cache-Control"]

        too_large = http.post(f"{url}/api/v1/teams/", data=b" " * 3_000_000)
        assert too_large.status_code == 413
        assert http.get(f"{url}/?q={'private' * 1000}").status_code in (400, 414)
        until(lambda: "malformed" in parts["web"].log.read_text())
        assert "private" not in parts["web"].log.read_text()
    assert not list((tmp_path / "tmp").glob("towpath-static-*"))

    with psycopg.connect(database) as db:
        db.execute("insert into django_migrations values (default, 'dlq', '9999_later', now())")
    for service in ("web", "migrate"):
        refused = containers.run(service)
        assert refused.returncode == 1
        assert "has migrated this database (dlq.9999_later)" in refused.stderr
