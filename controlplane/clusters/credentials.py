"""Sets a cluster's connection. A kept secret goes only where it went when it was entered."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from django.core.exceptions import ValidationError

from controlplane.clusters.models import Cluster
from controlplane.encryption import seal
from towpath.kafka.connection import SECRETS, certificate_mistake

_ROUTE = ("bootstrap_servers", "security_protocol", "sasl_mechanism", "ssl_ca")
_BOUND_TO = {
    "sasl_password": _ROUTE,
    "oauth_client_secret": (*_ROUTE, "oauth_token_url"),
    # A private key is never sent anywhere. It belongs to its certificate.
    "ssl_key": ("ssl_certificate",),
    "ssl_key_password": ("ssl_certificate",),
}
_AGAIN = "Enter it again: a stored secret is not sent to a new address, or in a new way."


def with_unused_cleared(cluster: Cluster, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Choosing another protocol or mechanism empties what only the last one used."""
    choices = {k: v for k, v in settings.items() if k in ("security_protocol", "sasl_mechanism")}
    unused = msgspec.structs.replace(cluster.connection, **choices).unused
    return {**dict.fromkeys(sorted(unused - set(SECRETS)), ""), **settings}


def set_secrets(
    cluster: Cluster, given: Mapping[str, str | None], changed: Collection[str]
) -> dict[str, str]:
    """None keeps a secret, and an empty one removes it. Gives what the history may say."""
    before, unused = cluster.secrets, cluster.connection.unused
    outdated = {name for name in before if any(field in changed for field in _BOUND_TO[name])}
    kept = {name: before[name] for name in before.keys() - outdated - unused}
    entered = {name: secret for name, secret in given.items() if secret is not None}
    after = {name: secret for name, secret in (kept | entered).items() if secret}
    cluster.sealed_secrets = seal(msgspec.json.encode(after)) if after else None
    if mistakes := cluster.connection.mistakes():
        again = (outdated - entered.keys() - {"ssl_key"}) & mistakes.keys()
        raise ValidationError(mistakes | dict.fromkeys(again, _AGAIN))
    # Entering the same secret again is recorded too, or the history would confirm a guess.
    return dict.fromkeys(sorted(before.keys() - after.keys()), "removed") | dict.fromkeys(
        sorted(entered.keys() & after.keys()), "set"
    )


def set_registry_credentials(
    cluster: Cluster, credentials: str | None, changed: Collection[str]
) -> dict[str, str]:
    if mistake := certificate_mistake(cluster.schema_registry_ca):
        raise ValidationError({"schema_registry_ca": mistake})
    if "schema_registry_url" in changed:
        credentials = credentials or ""
    if "schema_registry_ca" in changed and cluster.has_registry_credentials and credentials is None:
        raise ValidationError({"registry_credentials": _AGAIN})
    if credentials is None or not (credentials or cluster.has_registry_credentials):
        return {}
    username, _, password = credentials.partition(":")
    if credentials and not (username and password):
        raise ValidationError({"registry_credentials": "Give them as USERNAME:PASSWORD."})
    if credentials and not cluster.schema_registry_url:
        raise ValidationError({"schema_registry_url": "Give the address that they are for."})
    cluster.sealed_registry_credentials = seal(credentials.encode()) if credentials else None
    return {"registry_credentials": "set" if credentials else "removed"}
