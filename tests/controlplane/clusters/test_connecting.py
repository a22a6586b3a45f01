"""Every way to sign in, and every way to fail at it, on a real broker."""

import socket
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException

from consumers.lag.groups import GroupReader
from controlplane.audit.models import AuditEvent
from controlplane.clusters import handshakes, kafka, probe
from controlplane.clusters.models import Cluster
from controlplane.clusters.services import update_cluster
from controlplane.clusters.survey import Survey
from controlplane.stack.ports import free_port
from tests.support import unique, until
from tests.support.secured import PASSWORD, Authority, token_endpoint, unsigned_token
from towpath.kafka.connection import Connection
from towpath.kafka.faults import Faults
from towpath.kafka.tokens import NoToken


@pytest.fixture
def endpoint(secured):
    with token_endpoint(secured) as server:
        yield server


@pytest.fixture
def ways(secured, endpoint):
    scram = secured.scram("towpath")
    tls = {"security_protocol": "SSL", "ssl_ca": secured.authority.pem}
    certificate, key = secured.authority.issue("towpath", password=PASSWORD)
    client = {"ssl_certificate": certificate, "ssl_key": key, "ssl_key_password": PASSWORD}
    sasl = {name: value for name, value in scram.items() if not name.startswith("sasl_")}
    oidc = sasl | {
        "sasl_mechanism": "OAUTHBEARER",
        "oauth_token_url": f"{endpoint.url}/{unique('token')}",
        "oauth_client_id": "towpath",
        "oauth_client_secret": PASSWORD,
        "oauth_scope": "kafka",
        "oauth_extensions": "pool=one, zone=two",
    }
    mutual = tls | {"bootstrap_servers": secured.listeners["MUTUAL"]}
    plain = {"bootstrap_servers": secured.bootstrap}
    return {
        "scram-512": scram,
        "scram-256": scram | {"sasl_mechanism": "SCRAM-SHA-256"},
        "plain": scram | {"sasl_mechanism": "PLAIN"},
        "mutual": mutual | client,
        "oidc": oidc,
        "msk": sasl | {"sasl_mechanism": "AWS_MSK_IAM", "aws_region": "eu-west-1"},
        # Each of these is named for the cause of its failure.
        "refused": {"bootstrap_servers": f"127.0.0.1:{free_port()}"},
        "tls-wanted": {"bootstrap_servers": secured.listeners["SASL"]},
        "tls-unwanted": tls | plain,
        "sasl-wanted": tls | {"bootstrap_servers": secured.listeners["SASL"]},
        "sasl-unwanted": scram | plain | {"security_protocol": "SASL_PLAINTEXT", "ssl_ca": ""},
        "certificate": scram | {"ssl_ca": Authority("other").pem},
        "host-name": tls | {"bootstrap_servers": secured.listeners["MISNAMED"]},
        "client-certificate": mutual,
        "client-key": mutual | client | {"ssl_key_password": "wrong-password"},
        "mechanism": scram | {"bootstrap_servers": secured.listeners["NARROW"]},
        "credentials": scram | {"sasl_password": "wrong-password"},
        "token": oidc | {"oauth_client_secret": "wrong-password"},
    }


def connect(world, settings):
    return update_cluster(actor=world.admin, cluster=world.cluster, **settings)


@pytest.mark.parametrize("way", ["scram-512", "scram-256", "plain", "mutual", "oidc"])
def test_the_survey_and_its_child_processes_sign_in(world, secured, ways, way):
    topic, user = secured.create_topic(), "CN=towpath" if way == "mutual" else "towpath"
    secured.allow_only(user, [("Describe", "topic", topic), ("Describe", "group", "seen")])
    cluster = connect(world, ways[way])
    Survey(cluster).step()
    assert Cluster.objects.get().topics == {topic: 1}
    with closing(GroupReader(cluster.connection, 10)) as reader:
        assert reader.read(["seen", "hidden"]).keys() == {"seen"}


@pytest.mark.parametrize(
    "cause",
    [
        *("refused", "tls-wanted", "tls-unwanted", "sasl-wanted", "sasl-unwanted", "certificate"),
        *("host-name", "client-certificate", "client-key", "mechanism", "credentials", "token"),
    ],
)
def test_the_connection_test_says_what_is_wrong(world, ways, cause):
    connect(world, ways[cause])
    answer = world.api(world.admin).post("/api/v1/clusters/main/test/")
    assert not answer.json()["passed"]
    assert [finding["cause"] for finding in answer.json()["findings"]] == [cause], answer.json()
    assert b"wrong-password" not in answer.content
    assert AuditEvent.objects.get(action="cluster.tested").details == {"faults": [cause]}


def test_a_name_that_does_not_resolve_is_said_to(monkeypatch):
    def fail(*_):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", fail)
    faults = Faults()
    faults(KafkaError(KafkaError._RESOLVE, "Failed to resolve 'kafka.invalid:9092'"))
    for heard in (faults.likeliest(), None):
        assert handshakes.explain(Connection("kafka.invalid:9092"), heard).cause == "unresolved"


def test_the_connection_test_ends_at_its_deadline(monkeypatch):
    monkeypatch.setattr(probe, "SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        order = probe.Order(Connection(f"127.0.0.1:{mute.getsockname()[1]}"), [])
        assert [finding.cause for finding in probe.run(order)] == ["unfinished"]


def test_only_an_admin_tests_a_connection(world):
    assert world.api(world.on_call).post("/api/v1/clusters/main/test/").status_code == 403
    assert world.browser(world.on_call).post("/clusters/main/test/").status_code == 403


def test_a_registry_is_trusted_only_under_its_authority(secured, endpoint):
    def cause(ca):
        registry = probe.Registry(endpoint.url, ca, None)
        return probe.run(probe.Order(Connection(secured.bootstrap), [], registry))[-1].cause

    assert (cause(secured.authority.pem), cause("")) == (None, "registry")


def test_the_survey_names_a_wrong_password_and_takes_up_the_right_one(world, ways, monkeypatch):
    monkeypatch.setattr(kafka, "TIMEOUT", 0.3)
    survey = Survey(connect(world, ways["credentials"]))
    until(lambda: survey.step() or "refuses the credentials" in Cluster.objects.get().error)
    survey = Survey(connect(world, {"sasl_password": PASSWORD}))
    until(lambda: survey.step() or Cluster.objects.get().reachability == "reachable")


def test_a_client_that_nobody_polls_outlives_its_token(world, ways, endpoint):
    endpoint.life = 4
    admin = kafka.admin(connect(world, ways["oidc"]))
    first_ends = time.time() + endpoint.life
    until(lambda: len(endpoint.requests) > 1 and time.time() > first_ends)
    assert admin.list_topics(timeout=20).brokers
    assert endpoint.requests[0] == "grant_type=client_credentials&scope=kafka"


def test_a_token_endpoints_redirect_is_not_followed(ways, endpoint):
    endpoint.status = 302
    with pytest.raises(NoToken, match="answers 302"):
        Connection(**ways["oidc"]).settings()


def test_msk_iam_signs_in_with_the_signers_token(world, ways, monkeypatch):
    """The signer is a stand-in, since the real one looks for AWS credentials on the network."""
    regions, module = [], "aws_msk_iam_sasl_signer.MSKAuthTokenProvider"

    def sign(region):
        regions.append(region)
        return unsigned_token("towpath", 900), (time.time() + 900) * 1000

    cluster = connect(world, ways["msk"])
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", SimpleNamespace())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(KafkaException, match="install the extra"):
        kafka.admin(cluster)
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(generate_auth_token=sign))
    assert kafka.admin(cluster).list_topics(timeout=20).brokers
    assert regions == ["eu-west-1"]
