"""Gets OAUTHBEARER tokens: from an OIDC provider by client credentials, or from AWS's signer."""

import base64
import http.client
import logging
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import msgspec
from confluent_kafka import KafkaError, KafkaException

from towpath.server import NoRedirects

logger = logging.getLogger("towpath.kafka")

_TIMEOUT = 5
_MAX_BYTES = 100_000
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_ADVICE = {
    400: "Check the client id, its secret and the scope.",
    401: "Check the client id and its secret.",
}


class NoToken(KafkaException):
    """Whoever copes with a silent cluster copes with this."""

    def __init__(self, why: str) -> None:
        super().__init__(KafkaError(KafkaError._AUTHENTICATION, why))
        self.why = why


class Token(NamedTuple):
    value: str
    expires_at: float
    principal: str
    extensions: dict[str, str]


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 300


@dataclass(frozen=True)
class Oidc:
    url: str
    client_id: str
    secret: str = field(repr=False)
    scope: str
    extensions: str
    ca: str
    """Trusted beside the system's authorities."""

    def fetch(self) -> Token:
        asked_at, endpoint = time.time(), f"The token endpoint {self.url}"
        try:
            grant = msgspec.json.decode(self._post(), type=_Grant, strict=False)
        except urllib.error.HTTPError as error:
            with error:
                advice = _ADVICE.get(error.code, "Check its URL.")
                raise NoToken(f"{endpoint} answers {error.code}. {advice}") from None
        except OSError as error:
            reason = getattr(error, "reason", error)
            raise NoToken(f"{endpoint} cannot be reached: {reason}.") from None
        except (msgspec.DecodeError, UnicodeError, http.client.HTTPException):
            raise NoToken(f"{endpoint} answers with no access token. Check its URL.") from None
        pairs = (pair.strip().split("=", 1) for pair in self.extensions.split(",") if pair)
        return Token(grant.access_token, asked_at + grant.expires_in, self.client_id, dict(pairs))

    def _post(self) -> bytes:
        context = ssl.create_default_context()
        if self.ca:
            trust(context, self.ca)
        opener = urllib.request.build_opener(
            NoRedirects, urllib.request.HTTPSHandler(context=context)
        )
        login = base64.b64encode(f"{quote_plus(self.client_id)}:{quote_plus(self.secret)}".encode())
        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        headers = {"Authorization": f"Basic {login.decode()}", "Accept": "application/json"}
        request = urllib.request.Request(self.url, urlencode(form).encode(), headers)
        with opener.open(request, timeout=_TIMEOUT) as response:
            return bytes(response.read(_MAX_BYTES))


@dataclass(frozen=True)
class MskIam:
    region: str

    def fetch(self) -> Token:
        try:
            signer = import_module("aws_msk_iam_sasl_signer.MSKAuthTokenProvider")
        except ImportError:
            raise NoToken("AWS_MSK_IAM needs AWS's signer: install the extra `msk`.") from None
        try:
            value, expires_ms = signer.generate_auth_token(self.region)
        except Exception as error:  # Each source of AWS credentials fails in its own way.
            raise NoToken(f"AWS's signer gives no token: {error}") from None
        return Token(value, expires_ms / 1000, "", {})


class Source:
    """One token serves all of a process's clients for half of its life.

    A client asks again after four fifths of what is left, on a thread of its own, so one that
    nobody polls still gets its next token.
    """

    def __init__(self, issuer: Oidc | MskIam) -> None:
        self._issuer = issuer
        self._lock = threading.Lock()
        self._token: Token | None = None
        self._renew_at = 0.0

    def token(self) -> Token:
        with self._lock:
            if self._token is None or time.time() >= self._renew_at:
                try:
                    self._token = self._issuer.fetch()
                except NoToken as error:
                    logger.warning("%s", error.why)
                    if self._token is None or time.time() + 1 >= self._token.expires_at:
                        raise
                self._renew_at = (time.time() + self._token.expires_at) / 2
            return self._token

    def for_client(self, _config: str | None) -> tuple[str, float, str, dict[str, str]]:
        value, expires_at, principal, extensions = self.token()
        return value, expires_at, principal, extensions


@lru_cache(maxsize=100)
def shared(issuer: Oidc | MskIam) -> Source:
    return Source(issuer)


def trust(context: ssl.SSLContext, bundle: str) -> None:
    """A bundle may have any text between its certificates."""
    context.load_verify_locations(cadata="\n".join(_CERTIFICATE.findall(bundle)))
