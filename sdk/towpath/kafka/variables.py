"""Reads a connection from the KAFKA_ variables. Each is a field's name in capitals."""

from collections.abc import Mapping
from pathlib import Path

from towpath.errors import SetupError
from towpath.kafka.connection import FIELDS, Connection

_PEM = ("ssl_ca", "ssl_certificate", "ssl_key")
_ANY_CASE = ("security_protocol", "sasl_mechanism")


def connection_from(environ: Mapping[str, str]) -> Connection:
    given = {field: value for field in FIELDS if (value := _read(environ, field))}
    if "bootstrap_servers" not in given:
        raise SetupError("Set KAFKA_BOOTSTRAP_SERVERS to the cluster's address, as host:port.")
    connection = Connection(**given | {f: given[f].upper() for f in _ANY_CASE if f in given})
    if mistakes := connection.mistakes():
        raise SetupError("\n".join(f"{_name(field)}: {why}" for field, why in mistakes.items()))
    return connection


def _name(field: str) -> str:
    return f"KAFKA_{field.upper()}"


def _read(environ: Mapping[str, str], field: str) -> str:
    name = _name(field)
    # Kafka's own clients call a certificate's path its location.
    spellings = [name, f"{name}_FILE", *([f"{name}_LOCATION"] if field in _PEM else [])]
    given = {each: value for each in spellings if (value := environ.get(each, "").strip())}
    if len(given) > 1:
        raise SetupError(f"Set only one of {' and '.join(given)}.")
    if not given or name in given:
        return given.get(name, "")
    [(variable, path)] = given.items()
    try:
        return Path(path).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", "it is not UTF-8 text")
        raise SetupError(f"The file that {variable} names cannot be read: {why}.") from None
