"""A private PostgreSQL server."""

import os
import pwd
import re
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import psycopg
from psycopg import sql

from controlplane.stack import tools
from controlplane.stack.errors import StackError
from controlplane.stack.files import kept_secret
from controlplane.stack.ports import LOOPBACK
from controlplane.stack.processes import Command, Process
from controlplane.stack.server import Server

_USER = "towpath"
_CAP_DAC_READ_SEARCH = 1 << 2


class Postgres(Server):
    name = "PostgreSQL"
    needs = (tools.DATABASES,)
    # Immediate shutdown: no checkpoint, and recovery at the next start. Unlike SIGKILL, it also
    # ends the backends, which are in process groups of their own.
    kill_signal = signal.SIGQUIT

    settings: ClassVar[Mapping[str, str]] = {
        "listen_addresses": LOOPBACK,
        "unix_socket_directories": "",  # A socket's path is limited to about 100 bytes.
        "dynamic_shared_memory_type": "mmap",  # Nothing is left outside the data folder.
        "max_wal_size": "256MB",
    }

    @property
    def url(self) -> str:
        return self.url_of("postgres")

    def url_of(self, database: str) -> str:
        password = kept_secret(self.folder / "password")
        return f"postgresql://{_USER}:{password}@{LOOPBACK}:{self.port}/{database}"

    def ensure_database(self, name: str) -> str:
        with psycopg.connect(self.url, autocommit=True) as db:
            if not db.execute("select 1 from pg_database where datname = %s", [name]).fetchone():
                db.execute(sql.SQL("create database {}").format(sql.Identifier(name)))
        return self.url_of(name)

    def _launch(self) -> Process:
        data = self.folder / "data"
        if not data.exists():
            self._initialise(data)
        # The caller has the folder to itself. After a crash, the id in this file may be another's.
        (data / "postmaster.pid").unlink(missing_ok=True)
        options = [f"--{name}={value}" for name, value in self.settings.items()]
        return self._run("postgres", data, [f"--port={self.port}", *options])

    def _initialise(self, data: Path) -> None:
        draft = data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        password = self.folder / "password"
        kept_secret(password)
        options = [f"--username={_USER}", f"--pwfile={password}", "--auth=scram-sha-256"]
        options += ["--encoding=UTF8", "--locale=C", "--no-sync"]
        options += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        self._run("initdb", draft, options).finish()
        draft.rename(data)

    def _run(self, program: str, data: Path, options: Command) -> Process:
        data.mkdir(mode=0o700, exist_ok=True)
        command = [tools.DATABASES.folder / "bin" / program, "-D", data, *options]
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            command = [*as_user(nobody), *command]
        return self.launcher.start(
            self.name, command, env={"LC_ALL": "C", "TZ": "UTC"}, stop_signal=signal.SIGINT
        )

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


def as_user(user: pwd.struct_passwd) -> Command:
    """PostgreSQL refuses to run as root, and another user cannot enter /root or a `mktemp -d`.

    So it runs as `user` with one capability that lets it through, and no folder is opened up.
    """
    setpriv = shutil.which("setpriv")
    if setpriv is None:
        raise StackError(
            "PostgreSQL cannot run as root. Start Towpath as an ordinary user, "
            "or install setpriv (the util-linux package)."
        )
    (held,) = re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())
    # Containers often withhold the capability that only reads.
    capability = "dac_read_search" if int(held, 16) & _CAP_DAC_READ_SEARCH else "dac_override"
    return [
        setpriv,
        f"--reuid={user.pw_uid}",
        f"--regid={user.pw_gid}",
        "--clear-groups",
        "--no-new-privs",
        "--securebits=+no_setuid_fixup",  # Or access(2), which PostgreSQL calls, ignores it.
        f"--inh-caps=-all,+{capability}",
        f"--ambient-caps=-all,+{capability}",
    ]
