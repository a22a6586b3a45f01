"""Reads settings: each from the variable NAME, or from the file that NAME_FILE names.

A message never repeats a value, since any of them may be a secret.
"""

import builtins
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import environ

_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_FEWEST_DISTINCT = 10
_MAKE_KEY = "Make one with: openssl rand -hex 32"
# A server that has vanished, as in a failover, sends no reset. Without these, we would wait hours.
_DATABASE_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}


class BadSetting(Exception):
    """Not Django's `ImproperlyConfigured`, which its commands put aside until much later."""


def given(name: str) -> str:
    """The setting without the space around it, or "" if it is not set."""
    value, path = (os.environ.get(each, "").strip() for each in (name, f"{name}_FILE"))
    if not path:
        return value
    if value:
        raise BadSetting(f"Set {name} or {name}_FILE, not both.")
    try:
        text = Path(path).read_text("utf-8-sig").strip()
    except OSError as error:
        raise BadSetting(f"The file in {name}_FILE cannot be read: {error.strerror}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise BadSetting(f"The file in {name}_FILE must be text, saved as UTF-8.")
    if not text:
        raise BadSetting(f"The file in {name}_FILE is empty.")
    return text


def _require_strong(what: str, key: str, length: int) -> None:
    if len(key) < length or len(set(key)) < _FEWEST_DISTINCT:
        raise BadSetting(f"{what} is weak: it needs {length} random characters. {_MAKE_KEY}")


class Environment:
    """A setting with no default is required."""

    def __init__(self) -> None:
        self.names: set[builtins.str] = set()
        """All that were asked for."""

    def str(self, name: builtins.str, default: builtins.str | None = None) -> builtins.str:
        self.names.add(name)
        if (value := given(name) or default) is None:
            raise BadSetting(f"Set {name} or {name}_FILE.")
        return value

    def list(
        self, name: builtins.str, default: Sequence[builtins.str] = ()
    ) -> builtins.list[builtins.str]:
        items = self.str(name, "").replace(",", "\n").splitlines()
        return [item.strip() for item in items if item.strip()] or [*default]

    def choice(
        self, name: builtins.str, choices: Sequence[builtins.str], default: builtins.str
    ) -> builtins.str:
        if (value := self.str(name, default).lower()) not in choices:
            raise BadSetting(f"{name} must be one of {', '.join(choices)}.")
        return value

    def bool(self, name: builtins.str, default: builtins.bool) -> builtins.bool:
        return self.choice(name, (*_TRUE, *_FALSE), "1" if default else "0") in _TRUE

    def int(
        self, name: builtins.str, default: builtins.int, least: builtins.int = 0
    ) -> builtins.int:
        value = self.str(name, f"{default}")
        if not (value.isdecimal() and len(value) <= 9 and int(value) >= least):
            raise BadSetting(f"{name} must be a whole number from {least} to 999999999.")
        return int(value)

    def url(
        self,
        name: builtins.str,
        default: builtins.str | None = None,
        schemes: Sequence[builtins.str] = ("https", "http"),
    ) -> builtins.str:
        if not (value := self.str(name, default)):
            return value
        try:
            url = urlsplit(value)
            # Only PostgreSQL has a server to turn to when no host is named.
            is_whole = url.port != 0 and (url.hostname or url.scheme not in ("https", "http"))
        except ValueError:
            is_whole = False
        if not (is_whole and value.startswith(tuple(f"{scheme}://" for scheme in schemes))):
            raise BadSetting(
                f"{name} must be a URL such as {schemes[0]}://host:port, "
                "with any of #/?@ in a password percent-encoded."
            )
        return value

    def origin(self, name: builtins.str, default: builtins.str) -> builtins.str:
        url = urlsplit(self.url(name, default))
        if url.path.strip("/") or url.query or url.fragment or "@" in url.netloc:
            raise BadSetting(f"{name} takes only a scheme, a host and a port: no path or login.")
        # As a browser sends it, or no form would pass the check of its origin.
        usual_port = ":443" if url.scheme == "https" else ":80"
        return f"{url.scheme}://{url.netloc.lower().removesuffix(usual_port)}"

    def key(self, name: builtins.str) -> builtins.str:
        if not (value := self.str(name, "")):
            raise BadSetting(f"Set {name} or {name}_FILE. {_MAKE_KEY}")
        _require_strong(name, value, 50)  # What Django's own check asks.
        return value

    def keys(self, name: builtins.str) -> builtins.list[builtins.str]:
        for key in (keys := " ".join(self.list(name)).split()):
            _require_strong(f"A key in {name}", key, 32)
        return keys

    def destinations(self, name: builtins.str) -> builtins.list[builtins.str]:
        places = self.list(name)
        if not all(re.fullmatch(r"log|file:/.+|kafka:.+/[^/]+", place) for place in places):
            raise BadSetting(f"Each place in {name} is log, file:/PATH or kafka:CLUSTER/TOPIC.")
        return [unquote(place) for place in places]

    def database(self) -> dict[builtins.str, Any]:
        url = self.url("DATABASE_URL", schemes=("postgresql", "postgres"))
        database: dict[str, Any] = environ.Env.db_url_config(url)
        if not database["NAME"]:
            raise BadSetting("DATABASE_URL must name a database, as in postgresql://host/towpath.")
        database["PASSWORD"] = self.str("DATABASE_PASSWORD", database["PASSWORD"])
        return database | {"OPTIONS": _DATABASE_OPTIONS | database.get("OPTIONS", {})}
