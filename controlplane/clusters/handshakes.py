"""Tells apart, with plain sockets, the faults that Kafka's client reports alike or not at all."""

import re
import socket
import ssl

from towpath.kafka.connection import Connection
from towpath.kafka.faults import Fault
from towpath.kafka.tokens import trust

Address = tuple[str, int]

_TIMEOUT = 2
_MISNAMED = (62, 64)
"""OpenSSL's codes for a certificate of another host name, and of another IP address."""


def explain(connection: Connection, heard: Fault | None) -> Fault:
    if heard and heard.cause not in ("certificate", "silent"):
        return heard
    named = re.search(r"://(\S+?:\d+)/", heard.said) if heard else None
    first = named[1] if named else connection.bootstrap_servers.split(",")[0].strip()
    host, _, port = first.rpartition(":")
    address = (host.strip("[]"), int(port))
    if fault := reach(address):
        return fault
    speaks_tls, rejection = _shake_hands(address, connection.ssl_ca)
    if speaks_tls and not connection.uses_tls:
        return Fault("tls-wanted", f"{first} expects TLS. Choose SSL or SASL_SSL.")
    if rejection and rejection.verify_code in _MISNAMED:
        advice = f"The broker's certificate is not for {host}. Use a name that it is for."
        return Fault("host-name", advice)
    if rejection:
        advice = "Give the CA certificate that signed it, and check its dates."
        why = f"The broker's certificate is not trusted: {rejection.verify_message}."
        return Fault("certificate", f"{why} {advice}")
    if heard and heard.cause == "certificate":
        return heard
    if heard and not connection.uses_sasl:
        choice = "SASL_SSL" if connection.uses_tls else "SASL_PLAINTEXT"
        return Fault("sasl-wanted", f"{first} hangs up. If it is Kafka, it expects {choice}.")
    return Fault("silent", f"{first} takes the connection, but does not answer as Kafka does.")


def reach(address: Address) -> Fault | None:
    host, port = address
    try:
        socket.create_connection(address, _TIMEOUT).close()
    except (socket.gaierror, UnicodeError):
        return Fault("unresolved", f"The name {host} does not resolve.")
    except (ConnectionRefusedError, OverflowError):
        return Fault("refused", f"{host}:{port} refuses the connection: nothing listens there.")
    except OSError:
        return Fault("silent", f"{host}:{port} does not answer. Check the route and firewalls.")
    return None


def _shake_hands(address: Address, ca: str) -> tuple[bool, ssl.SSLCertVerificationError | None]:
    """Whether it speaks TLS, and what is wrong with its certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        trust(context, ca)
    else:
        context.load_default_certs()
    try:
        with socket.create_connection(address, _TIMEOUT) as plain:
            context.wrap_socket(plain, server_hostname=address[0]).close()
    except ssl.SSLCertVerificationError as error:
        return True, error
    except OSError:
        return False, None
    return True, None
