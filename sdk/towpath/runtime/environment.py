"""What an instance takes from its environment. The definition holds no address or secret."""

import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from towpath.errors import SetupError
from towpath.server import Server

KAFKA_SETTINGS = (
    "bootstrap.servers",
    "client.rack",
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
)
"""Each is read from its name in capitals: `KAFKA_SASL_USERNAME`. No other setting can be given,
so nothing in the environment can weaken what was approved."""


@dataclass(frozen=True)
class Environment:
    kafka: Mapping[str, str] = field(repr=False)
    server: Server | None = None
    app_version: str | None = None
    host: str = field(default_factory=socket.gethostname)
    """What stays the same when the instance restarts. Static membership relies on it."""
    database_url: str | None = field(default=None, repr=False)

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        given = {name: value.strip() for name, value in environ.items() if value.strip()}
        variables = {name: "KAFKA_" + name.upper().replace(".", "_") for name in KAFKA_SETTINGS}
        kafka = {name: given[key] for name, key in variables.items() if key in given}
        if "bootstrap.servers" not in kafka:
            raise SetupError("Set KAFKA_BOOTSTRAP_SERVERS to the cluster's address, as host:port.")
        return cls(
            kafka,
            Server.named_in(environ),
            given.get("TOWPATH_APP_VERSION", "")[:255] or None,
            given.get("TOWPATH_INSTANCE_NAME") or socket.gethostname(),
            given.get("TOWPATH_DATABASE_URL"),
        )
