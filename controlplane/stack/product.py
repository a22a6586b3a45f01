"""Towpath's own processes, on a given database and Celery broker."""

from pathlib import Path
from urllib.parse import quote

import requests

from controlplane.environment import given
from controlplane.stack.files import kept_secret, private_folder
from controlplane.stack.ports import LOOPBACK
from controlplane.stack.processes import PYTHON, Launcher, Process

ADMIN = "admin"
ADMIN_PASSWORD = "admin-password"
ADMIN_TOKEN = "admin-token"
PASSWORD_TO_SHOW = "admin-password-to-show"
PASSWORD_LENGTH = 20

_PARTS = {
    "web": "Web server",
    "watcher": "Watcher",
    "worker": "Celery worker",
    "beat": "Celery beat",
}


def direct_session() -> requests.Session:
    """For loopback: a proxy named in the environment must see none of it."""
    session = requests.Session()
    session.trust_env = False
    return session


class Product:
    def __init__(
        self,
        launcher: Launcher,
        folder: Path,
        *,
        port: int,
        database_url: str,
        broker_url: str,
        demo: bool,
    ) -> None:
        self._launcher = launcher
        self.folder = private_folder(folder)
        self.url = f"http://{LOOPBACK}:{port}"
        self.public_url = self.url if demo else given("TOWPATH_URL") or self.url
        self.processes: dict[str, Process] = {}
        """By the `towpath-server` command that each runs."""
        secret_key = given("TOWPATH_SECRET_KEY") or kept_secret(folder / "secret-key", 64)
        heads = folder.absolute() / "audit-heads"
        self.environment = {
            "DJANGO_SETTINGS_MODULE": "controlplane.settings",
            "DATABASE_URL": database_url,
            "CELERY_BROKER_URL": broker_url,
            "TOWPATH_SECRET_KEY": secret_key,
            "TOWPATH_URL": self.public_url,
            "TOWPATH_DEMO": str(int(demo)),
            "TOWPATH_AUDIT_HEADS": given("TOWPATH_AUDIT_HEADS") or f"file:{quote(str(heads))}",
            "TOWPATH_LOG_FORMAT": given("TOWPATH_LOG_FORMAT") or "plain",
        }
        # Any such file has been read, and a process refuses a setting that it is given twice.
        self.environment |= {f"{name}_FILE": "" for name in self.environment}
        self._port = port

    def start(self) -> None:
        """Block until the database is migrated and the web server answers."""
        prepare = [*PYTHON, "controlplane.stack.prepare", str(self.folder)]
        self._launcher.start("Database set-up", prepare, env=self.environment).finish()
        for command in _PARTS:
            self.start_part(command)
        self.processes["web"].wait_until(self.answers)

    def start_part(self, command: str) -> None:
        self.processes[command] = self._launcher.start(
            _PARTS[command],
            [*PYTHON, "controlplane.cli", command],
            env={**self.environment, "PORT": str(self._port)},
            cwd=self.folder,
        )

    @property
    def admin_password(self) -> str:
        """Outside the demo: the first admin's generated password, or "" once they change it."""
        return (self.folder / PASSWORD_TO_SHOW).read_text()

    def answers(self) -> bool:
        try:
            with direct_session() as session:
                return session.get(f"{self.url}/readyz", timeout=5).ok
        except requests.RequestException:
            return False
