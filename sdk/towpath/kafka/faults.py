"""Says why a client cannot connect. Its calls just time out: the cause reaches only `error_cb`,
and only when the client is polled."""

import re
import time
from typing import NamedTuple

from confluent_kafka import KafkaError

_REMEMBERED_SECONDS = 60

# The first that matches librdkafka's words wins, and an earlier cause outranks a later one.
_CAUSES = {
    "mechanism": (
        r"Unsupported SASL mechanism|mechanism handshake failed.*supported mechanisms: \w",
        "The broker does not offer this SASL mechanism.",
    ),
    "sasl-unwanted": (
        r"not valid in current SASL state",
        "The listener takes no SASL. Choose SSL or PLAINTEXT, or another port.",
    ),
    "token": (r"Failed to acquire SASL OAUTHBEARER", "No new token came. The log says why."),
    "credentials": (
        r"SASL.*authentication (error|failed)",
        "The broker refuses the credentials: the user name, the password or the token is wrong.",
    ),
    "client-certificate": (
        r"alert (certificate required|bad certificate|unknown ca|certificate unknown)",
        "The broker wants a client certificate from an authority that it trusts.",
    ),
    "certificate": (
        r"certificate verify failed",
        "The broker's certificate is not trusted, or is for another host name. "
        "Check the CA certificate and the address.",
    ),
    "unresolved": (r"Failed to resolve", "The broker's name does not resolve."),
    "refused": (r"Connection refused", "The connection is refused: nothing listens on that port."),
    "tls-unwanted": (
        r"SSL handshake failed|connecting to a PLAINTEXT",
        "The TLS handshake fails. The listener may not speak TLS.",
    ),
    "silent": (
        r"brokers are down|timed out|unreachable|No route|Disconnected",
        "No broker answers. It may be out of reach, or its listener may expect TLS or SASL.",
    ),
}


class Fault(NamedTuple):
    cause: str
    advice: str
    said: str = ""

    def __str__(self) -> str:
        return f"{self.advice} Kafka's client said: {self.said}" if self.said else self.advice


class Faults:
    """A client's `error_cb`."""

    def __init__(self) -> None:
        self._heard: dict[str, tuple[float, str]] = {}

    def __call__(self, error: KafkaError) -> None:
        said = re.sub(r" \(after \d+ms in state .*", "", error.str())
        for cause, (pattern, _) in _CAUSES.items():
            if re.search(pattern, said):
                self._heard[cause] = (time.monotonic(), said)
                return

    def forget(self) -> None:
        self._heard = {}

    def likeliest(self) -> Fault | None:
        heard, since = self._heard, time.monotonic() - _REMEMBERED_SECONDS
        for cause, (_, advice) in _CAUSES.items():
            if cause in heard and heard[cause][0] > since:
                return Fault(cause, advice, heard[cause][1])
        return None
