"""Plays the shop's deployment system: runs each service once Towpath has published it."""

from datetime import UTC, datetime
from pathlib import Path

from controlplane.demo.company import Company
from controlplane.demo.services import SERVICES, Service
from controlplane.stack.files import write_private
from controlplane.stack.processes import PYTHON, Process
from controlplane.stack.supervisor import Supervisor

# In these states the definition may not be on the control topic, and an instance would not start.
UNPUBLISHED = ("unknown", "waiting")


class Deployment:
    def __init__(
        self, stack: Supervisor, company: Company, folder: Path, database_url: str
    ) -> None:
        self._database_url = database_url
        self._stack, self._company, self._folder = stack, company, folder
        self._owner = company.client("owner")
        self._began = datetime.now(UTC)
        self._processes: list[Process] = []
        self.waiting = [service for service in SERVICES if service.target]

    def advance(self) -> bool:
        """Starts what can start, and says whether that covers all that is approved."""
        complete = True
        for service in list(self.waiting):
            consumer = self._owner.get(f"consumers/{service.name}/")
            if consumer["approved_revision"] is None:
                continue
            if consumer["status"]["state"] in UNPUBLISHED:
                complete = False
            else:
                self._deploy(service)
                self.waiting.remove(service)
        return complete

    def has_reported(self) -> bool:
        """Whether Towpath has heard from every instance that is still running."""
        known = self._owner.get("instances/")["results"]  # Newest first.
        ours = sum(datetime.fromisoformat(row["started_at"]) >= self._began for row in known)
        return ours >= sum(process.running for process in self._processes)

    def _deploy(self, service: Service) -> None:
        env = {
            "KAFKA_BOOTSTRAP_SERVERS": self._company.kafka,
            "TOWPATH_URL": self._company.url,
            "TOWPATH_TOKEN": self._token(service),
            "TOWPATH_APP_VERSION": "1.4.0",
            "no_proxy": "*",
        }
        if service.has_database:
            env["TOWPATH_DATABASE_URL"] = self._database_url
        command = [*PYTHON, "towpath", "run", f"controlplane.demo.{service.target}"]
        for number in range(1, service.instances + 1):
            name = f"{service.name}-{number}"
            process = self._stack.clients.start(name, command, env=env, cwd=self._folder)
            self._stack.watch(process, vital=False)
            self._processes.append(process)

    def _token(self, service: Service) -> str:
        file = self._folder / f"{service.name}-token"
        tokens = self._owner.each("consumer-tokens/", consumer=service.name)
        if not (
            file.exists() and any((t["name"], t["state"]) == ("demo", "active") for t in tokens)
        ):
            path = f"consumers/{service.name}/tokens/"
            write_private(file, self._owner.post(path, name="demo")["token"])
        return file.read_text()
