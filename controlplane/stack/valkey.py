"""A private Valkey server. It keeps nothing on disk: its messages only wake workers."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from controlplane.stack import tools
from controlplane.stack.files import kept_secret, write_private
from controlplane.stack.ports import LOOPBACK
from controlplane.stack.processes import Process
from controlplane.stack.server import Server


class Valkey(Server):
    name = "Valkey"
    needs = (tools.DATABASES,)

    @property
    def url(self) -> str:
        return self.url_of(0)

    def url_of(self, database: int) -> str:
        return f"redis://:{self._password}@{LOOPBACK}:{self.port}/{database}"

    @property
    def _password(self) -> str:
        return kept_secret(self.folder / "password")

    def _launch(self) -> Process:
        # In a file, because every local user can read a command line.
        settings = f'bind {LOOPBACK}\nport {self.port}\nsave ""\nrequirepass {self._password}\n'
        write_private(self.folder / "valkey.conf", settings)
        program = tools.DATABASES.folder / "bin" / "valkey-server"
        return self.launcher.start(self.name, [program, "valkey.conf"], cwd=self.folder)

    def _answers(self) -> bool:
        try:
            with redis.Redis.from_url(
                self.url, socket_timeout=2, retry=Retry(NoBackoff(), 0)
            ) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
