"""What an instance takes from its environment. The definition holds no address or secret."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from towpath.errors import SetupError
from towpath.kafka.tokens import NoToken
from towpath.kafka.variables import connection_from
from towpath.server import Server


@dataclass(frozen=True)
class Environment:
    kafka: Mapping[str, Any] = field(repr=False)
    """Only how to connect, so nothing in the environment can weaken what was approved."""
    server: Server | None = None
    app_version: str | None = None
    host: str = field(default_factory=socket.gethostname)
    """What stays the same when the instance restarts. Static membership relies on it."""
    database_url: str | None = field(default=None, repr=False)

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        given = {name: value.strip() for name, value in environ.items() if value.strip()}
        try:
            kafka = connection_from(environ).settings()
        except NoToken as error:
            raise SetupError(error.why) from None
        return cls(
            kafka,
            Server.named_in(environ),
            given.get("TOWPATH_APP_VERSION", "")[:255] or None,
            given.get("TOWPATH_INSTANCE_NAME") or socket.gethostname(),
            given.get("TOWPATH_DATABASE_URL"),
        )
