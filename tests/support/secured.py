"""A real broker with ACLs on and a listener for each way to sign in, and a token endpoint."""

import base64
import ipaddress
import json
import re
import ssl
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from controlplane.stack.ports import LOOPBACK, free_port
from tests.support.kafka import Broker
from tests.support.servers import running
from tests.support.wait import until

PASSWORD = "correct-horse-battery"
_MODULES = "org.apache.kafka.common.security"
_LISTENERS = {"SASL": "SASL_SSL", "NARROW": "SASL_SSL", "MUTUAL": "SSL", "MISNAMED": "SSL"}
_DOCS = Path(__file__).parents[2] / "docs" / "clusters.md"


class Authority:
    def __init__(self, name="authority"):
        self._key, self._name = ec.generate_private_key(ec.SECP256R1()), name
        self.pem = self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, password=None):
        """A certificate and its key, as PEM. One for the loopback address can serve there."""
        key = ec.generate_private_key(ec.SECP256R1())
        is_address = name == LOOPBACK
        host = x509.IPAddress(ipaddress.ip_address(name)) if is_address else x509.DNSName(name)
        lock = password and serialization.BestAvailableEncryption(password.encode())
        text = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            lock or serialization.NoEncryption(),
        )
        return self._sign(name, key, x509.SubjectAlternativeName([host])), text.decode()

    def _sign(self, name, key, extension):
        now, day = datetime.now(UTC), timedelta(days=1)
        issuer, subject = (x509.Name.from_rfc4514_string(f"CN={n}") for n in (self._name, name))
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        signed = draft.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM).decode()


class SecuredBroker(Broker):
    """Only the plain listener, which the test itself uses, may do everything."""

    def __init__(self, launcher, folder):
        super().__init__(launcher, folder)
        self.authority = Authority()
        self.listeners = {name: f"{LOOPBACK}:{free_port()}" for name in _LISTENERS}
        (self.folder / "ca.pem").write_text(self.authority.pem)
        for file, host in (("broker.pem", LOOPBACK), ("misnamed.pem", "other.invalid")):
            (self.folder / file).write_text("".join(reversed(self.authority.issue(host))))
        controller, sasl = f"{LOOPBACK}:{free_port()}", "listener.name.sasl"
        plain = {"PLAINTEXT": self.bootstrap, "CONTROLLER": controller}
        protocols = dict.fromkeys(plain, "PLAINTEXT") | _LISTENERS
        scram = f"{_MODULES}.scram.ScramLoginModule required;"
        self.settings = {
            **Broker.settings,
            "listeners": ",".join(f"{n}://{at}" for n, at in (plain | self.listeners).items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.quorum.voters": f"1@{controller}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": "ca.pem",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.misnamed.ssl.keystore.location": "misnamed.pem",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.narrow.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.narrow.scram-sha-256.sasl.jaas.config": scram,
            f"{sasl}.scram-sha-256.sasl.jaas.config": scram,
            f"{sasl}.scram-sha-512.sasl.jaas.config": scram,
            f"{sasl}.plain.sasl.jaas.config": (
                f'{_MODULES}.plain.PlainLoginModule required user_towpath="{PASSWORD}";'
            ),
            f"{sasl}.oauthbearer.sasl.jaas.config": (
                f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required "
                'unsecuredLoginStringClaim_sub="broker";'
            ),
            # A session then ends with its token.
            f"{sasl}.oauthbearer.connections.max.reauth.ms": 3_600_000,
        }

    def add_user(self, name):
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            change = UserScramCredentialUpsertion(name, info, PASSWORD.encode())
            self.admin.alter_user_scram_credentials([change])[name].result()
        self.create_topic()  # Metadata is applied in order, so the user is known once this is.

    def scram(self, user):
        return {
            "bootstrap_servers": self.listeners["SASL"],
            "security_protocol": "SASL_SSL",
            "ssl_ca": self.authority.pem,
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_username": user,
            "sasl_password": PASSWORD,
        }

    def allow_only(self, user, acls):
        """Each is an operation, a kind and a name, in which a last `*` makes a prefix."""
        principal = f"User:{user}"
        own = AclBindingFilter(
            *(ResourceType.ANY, None, ResourcePatternType.ANY, principal, None),
            *(AclOperation.ANY, AclPermissionType.ANY),
        )
        self.admin.delete_acls([own])[own].result()
        bindings = {_binding(principal, *acl) for acl in acls}
        for future in self.admin.create_acls(list(bindings)).values():
            future.result()
        until(lambda: set(self.admin.describe_acls(own).result()) == bindings, what="the ACLs")


def _binding(principal, operation, kind, name):
    is_prefix = name != "*" and name.endswith("*")
    return AclBinding(
        ResourceType[kind.upper().replace(" ", "_")],
        name[:-1] if is_prefix else name,
        ResourcePatternType.PREFIXED if is_prefix else ResourcePatternType.LITERAL,
        principal,
        "*",
        AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", operation).upper()],
        AclPermissionType.ALLOW,
    )


def documented_acls(heading, **names):
    """The table under that heading in the docs. Each placeholder stands for a list of names."""
    section = _DOCS.read_text().split(f"### {heading}\n")[1].split("\n#")[0]
    acls, row = set(), r"(?m)^\| ([A-Z][\w, ]+) \| (.+?) \| (.+?) \|"
    for operations, kind, cell in re.findall(row, section):
        for pattern in re.findall("`(.+?)`", cell):
            placeholder, rest = re.match("([A-Z]*)(.*)", pattern).groups()
            for name in names[placeholder] if placeholder else [""]:
                acls.update((operation, kind, name + rest) for operation in operations.split(", "))
    return acls


def unsigned_token(subject, seconds):
    """The broker's own validator takes these."""
    claims = {"sub": subject, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


class _TokenHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
        client, _, secret = login.partition(":")
        grant = {"access_token": unsigned_token(client, server.life), "expires_in": server.life}
        self.send_response(server.status if secret == PASSWORD else 401)
        self.send_header("Location", f"{server.url}/elsewhere")
        body = json.dumps(grant).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        """As a Schema Registry with no schemas answers."""
        body = json.dumps({"error_code": 40403, "message": "Schema not found"}).encode()
        self.send_response(404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def token_endpoint(broker):
    """It serves HTTPS with the broker's certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(broker.folder / "broker.pem")
    with ThreadingHTTPServer((LOOPBACK, 0), _TokenHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"https://{LOOPBACK}:{server.server_port}"
        server.requests, server.life, server.status = [], 600, 200
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    with running(SecuredBroker, tmp_path_factory) as broker:
        broker.add_user("towpath")
        yield broker
