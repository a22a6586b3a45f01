"""Fetches schemas, and tells a schema that does not exist from a registry that does not answer."""

from collections.abc import Callable, Mapping
from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any, Self
from urllib.parse import urlsplit
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from towpath.errors import SetupError, Unavailable, Undecodable
from towpath.payloads.registry.schema import Schema

SchemaId = int | UUID

TIMEOUT_SECONDS = 3.0

_FORMATS = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json-schema"}
_NO_SCHEMA = {40403}
_NO_VERSION = {40401, 40402, 40403}
_CREDENTIALS = " Check SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD."
_ADVICE = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: " Check SCHEMA_REGISTRY_URL."}


class Client:
    """For one thread at a time. It neither retries nor caches: its caller does both."""

    def __init__(
        self,
        url: str,
        *,
        credentials: tuple[str, str] | None = None,
        ca_location: str | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        settings = {"url": url, "timeout": timeout, "max.retries": 0}
        if credentials:
            settings["basic.auth.user.info"] = ":".join(credentials)
        if ca_location:
            settings["ssl.ca.location"] = ca_location
        self._api: Any = SchemaRegistryClient(settings)

    @classmethod
    def trusting(cls, ca: str, url: str, credentials: tuple[str, str] | None) -> Self:
        """`ca` is PEM text, or empty for the public authorities. The library takes only a file."""
        if not ca:
            return cls(url, credentials=credentials)
        with NamedTemporaryFile("w", encoding="utf-8", suffix=".pem") as file:
            print(ca, file=file, flush=True)
            return cls(url, credentials=credentials, ca_location=file.name)

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        url, username, password, ca_location = (
            environ.get(f"SCHEMA_REGISTRY_{name}", "").strip()
            for name in ("URL", "USERNAME", "PASSWORD", "CA_LOCATION")
        )
        if "@" in url:
            raise SetupError(
                "SCHEMA_REGISTRY_URL must hold no credentials, since addresses are logged. "
                "Put them in SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD."
            )
        if not all(_is_address(each.strip()) for each in url.split(",")):
            raise SetupError(
                "Set SCHEMA_REGISTRY_URL to the Schema Registry's address, as https://host:port."
                + (f" It is {url!r}." if url else "")
            )
        if bool(username) != bool(password):
            raise SetupError("Set both SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD.")
        credentials = (username, password) if username else None
        try:
            return cls(url, credentials=credentials, ca_location=ca_location)
        except OSError as error:
            raise SetupError(
                f"The registry's certificate authority cannot be read ({error}). "
                "Set SCHEMA_REGISTRY_CA_LOCATION to a PEM file."
            ) from error

    def fetch(self, schema_id: SchemaId) -> Schema:
        found = self._by_id(schema_id, None)
        form = None
        # Only Protobuf has this form, and a registry may fail if it is asked of another schema.
        if found.schema_type == "PROTOBUF":
            form = "serialized"
            found = self._by_id(schema_id, form)
        references: dict[str, str] = {}
        self._gather(found, form, references, set())
        kind = found.schema_type or "AVRO"
        return Schema(_FORMATS.get(kind, kind), found.schema_str, references)

    def _by_id(self, schema_id: SchemaId, form: str | None) -> Any:
        what = f"schema {schema_id}"
        if isinstance(schema_id, int):
            return self._ask(partial(self._api.get_schema, schema_id, fmt=form), what, _NO_SCHEMA)
        return self._ask(partial(self._by_guid, schema_id, form), what, _NO_SCHEMA)

    def _by_guid(self, guid: UUID, form: str | None) -> Any:
        try:
            return self._api.get_schema_by_guid(str(guid), form)
        except SchemaRegistryError as error:
            # A registry from before GUIDs has no such path. If it is there all the same, stray
            # bytes that look like a GUID must not pass for an outage.
            if error.error_code == 404 and "AVRO" in self._api.get_schema_types():
                raise Undecodable(f"This Schema Registry has no GUIDs, such as {guid}.") from None
            raise

    def _gather(self, schema: Any, form: str | None, texts: dict[str, str], seen: set[str]) -> None:
        for reference in schema.references or ():
            if reference.name not in seen:
                seen.add(reference.name)
                what = f"version {reference.version} of {reference.subject}"
                found = self._ask(partial(self._version, reference, form), what, _NO_VERSION)
                self._gather(found, form, texts, seen)
                texts[reference.name] = found.schema_str

    def _version(self, reference: Any, form: str | None) -> Any:
        subject, version = reference.subject, reference.version
        return self._api.get_version(subject, version, deleted=True, fmt=form).schema

    def _ask(self, request: Callable[[], Any], what: str, absent: set[int]) -> Any:
        """Only the registry's own word that a schema is absent counts against a record."""
        try:
            schema = request()
        except Undecodable:
            raise
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status == 404 and error.error_code in absent:
                raise Undecodable(f"The Schema Registry has no {what}.") from None
            raise Unavailable(
                f"The Schema Registry answered {status} for {what}.{_ADVICE.get(status, '')}"
            ) from None
        except Exception as error:
            raise Unavailable(
                f"The Schema Registry gave no usable answer ({type(error).__name__}: {error})."
            ) from None
        finally:
            self._api.clear_caches()  # They do not tell one form of a schema from another.
        if not isinstance(schema.schema_str, str):
            raise Unavailable(f"The answer for {what} holds no schema.{_ADVICE[404]}")
        return schema


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        located = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return located and url.startswith(("http://", "https://")) and not set(url) & set(" \t\n?#")
