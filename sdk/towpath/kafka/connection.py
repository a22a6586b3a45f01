"""A cluster's address and credentials, and the one mapping from them to librdkafka's settings.

Certificates are text, never paths, and no value becomes the name of a setting. So whoever writes a
connection can make a client neither open a file nor load code.
"""

import re
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec

from towpath.kafka import tokens

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_SSL", "SASL_PLAINTEXT")
_BY_PASSWORD = ("sasl_username", "sasl_password")
_OIDC = ("oauth_token_url", "oauth_client_id", "oauth_client_secret")
MECHANISMS = {
    "SCRAM-SHA-512": _BY_PASSWORD,
    "SCRAM-SHA-256": _BY_PASSWORD,
    "PLAIN": _BY_PASSWORD,
    "OAUTHBEARER": _OIDC,
    "AWS_MSK_IAM": ("aws_region",),
}
"""Each with the fields that it cannot do without."""
SECRETS = ("ssl_key", "ssl_key_password", "sasl_password", "oauth_client_secret")

_TLS = {
    "ssl_ca": "ssl.ca.pem",
    "ssl_certificate": "ssl.certificate.pem",
    "ssl_key": "ssl.key.pem",
    "ssl_key_password": "ssl.key.password",
}
_SHAPES = {
    "oauth_extensions": (
        r"[A-Za-z]+=[!-+\--~]+( *, *[A-Za-z]+=[!-+\--~]+)*",
        "Give them as name=value, with commas between them.",
    ),
    "aws_region": (r"[a-z]+(-[a-z]+)+-[0-9]+", "Give a region such as eu-west-1."),
    "ssl_key": (r"(?s).*-----BEGIN [A-Z ]*PRIVATE KEY-----.*", "Give a private key as PEM text."),
}


class Connection(msgspec.Struct, frozen=True, omit_defaults=True):
    bootstrap_servers: str
    security_protocol: str = "PLAINTEXT"
    ssl_ca: str = ""
    ssl_certificate: str = ""
    ssl_key: str = ""
    ssl_key_password: str = ""
    sasl_mechanism: str = ""
    sasl_username: str = ""
    sasl_password: str = ""
    oauth_token_url: str = ""
    oauth_client_id: str = ""
    oauth_client_secret: str = ""
    oauth_scope: str = ""
    oauth_extensions: str = ""
    aws_region: str = ""
    client_rack: str = ""

    def __repr__(self) -> str:
        return f"<Connection to {self.bootstrap_servers} by {self.security_protocol}>"

    def __rich_repr__(self) -> Any:
        """The inherited one would list the secrets."""
        return [self.bootstrap_servers]

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def unused(self) -> set[str]:
        """The fields that mean nothing under this protocol and mechanism."""
        used = {"bootstrap_servers", "security_protocol", "client_rack"}
        if self.uses_tls:
            used.update(_TLS)
        if self.uses_sasl:
            used.update(("sasl_mechanism", *MECHANISMS.get(self.sasl_mechanism, ())))
            if self.sasl_mechanism == "OAUTHBEARER":
                used.update(("oauth_scope", "oauth_extensions"))
        return set(FIELDS) - used

    def mistakes(self) -> dict[str, str]:
        """By field. None quotes a value, which may be a secret in the wrong place."""
        if self.security_protocol not in PROTOCOLS:
            return {"security_protocol": f"Choose one of {', '.join(PROTOCOLS)}."}
        if self.uses_sasl and self.sasl_mechanism not in MECHANISMS:
            return {"sasl_mechanism": f"Choose one of {', '.join(MECHANISMS)}."}
        return dict(self._malformed()) | dict(self._incomplete())

    def _malformed(self) -> Iterator[tuple[str, str]]:
        for field, (shape, advice) in _SHAPES.items():
            if (value := getattr(self, field)) and not re.fullmatch(shape, value):
                yield field, advice
        for field in ("ssl_ca", "ssl_certificate"):
            if mistake := certificate_mistake(getattr(self, field)):
                yield field, mistake
        if self.oauth_token_url and not _keeps_secrets(self.oauth_token_url):
            yield "oauth_token_url", "Give it as https://host/path, with no credentials in it."

    def _incomplete(self) -> Iterator[tuple[str, str]]:
        how = self.security_protocol + (f" with {self.sasl_mechanism}" if self.uses_sasl else "")
        for field in sorted(self.unused):
            if getattr(self, field):
                yield field, f"It would be ignored, since the security protocol is {how}."
        for field in MECHANISMS[self.sasl_mechanism] if self.uses_sasl else ():
            if not getattr(self, field):
                yield field, f"{self.sasl_mechanism} needs it."
        if self.uses_tls and self.ssl_certificate and not self.ssl_key:
            yield "ssl_key", "The client certificate needs its key."
        if self.uses_tls and self.ssl_key and not self.ssl_certificate:
            yield "ssl_certificate", "The key needs its client certificate."
        if self.uses_sasl and self.sasl_mechanism == "AWS_MSK_IAM" and not self.uses_tls:
            yield "security_protocol", "AWS_MSK_IAM needs SASL_SSL."

    def settings(self) -> dict[str, Any]:
        """For any kind of client. Raises `tokens.NoToken` if it needs a token and gets none."""
        settings: dict[str, Any] = {
            "bootstrap.servers": self.bootstrap_servers,
            "security.protocol": self.security_protocol,
            "client.rack": self.client_rack,
            **{name: getattr(self, field) for field, name in _TLS.items()},
        }
        if source := self._token_source():
            # A client that gets no token waits ten seconds, and then does not say why.
            source.token()
            settings |= {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": source.for_client}
        elif self.uses_sasl:
            settings |= {
                "sasl.mechanism": self.sasl_mechanism,
                "sasl.username": self.sasl_username,
                "sasl.password": self.sasl_password,
            }
        return {name: value for name, value in settings.items() if value}

    def _token_source(self) -> tokens.Source | None:
        if self.sasl_mechanism == "AWS_MSK_IAM":
            return tokens.shared(tokens.MskIam(self.aws_region))
        if self.sasl_mechanism == "OAUTHBEARER":
            client = (self.oauth_token_url, self.oauth_client_id, self.oauth_client_secret)
            return tokens.shared(
                tokens.Oidc(*client, self.oauth_scope, self.oauth_extensions, self.ssl_ca)
            )
        return None


FIELDS = Connection.__struct_fields__


def certificate_mistake(text: str) -> str | None:
    """Certificates are shown and logged, so a key among them is refused."""
    if "PRIVATE KEY" in text:
        return "It holds a private key. Give only certificates here."
    try:
        if text:
            tokens.trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), text)
    except (ssl.SSLError, ValueError, TypeError):
        return "Give the PEM text itself, from -----BEGIN CERTIFICATE----- on."
    return None


def _keeps_secrets(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return False
    is_local = parts.scheme == "http" and host in ("localhost", "127.0.0.1", "::1")
    is_plain = bool(host) and "@" not in parts.netloc and bool(re.fullmatch(r"[!-~]+", url))
    return is_plain and (parts.scheme == "https" or is_local)
