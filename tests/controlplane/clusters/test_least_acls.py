"""The product and a runtime, by SCRAM over TLS, with the ACLs that the docs list and no others."""

import json
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from consumers import control
from consumers.reprocessing.group_writes import Order, write
from controlplane.clusters.acl_survey import AclSurvey
from controlplane.clusters.services import update_cluster
from controlplane.clusters.survey import Survey
from controlplane.demo.company import set_up_company
from controlplane.stack.ports import free_port
from controlplane.stack.processes import PYTHON, Launcher
from controlplane.stack.product import Product
from dlq.ingest.duty import Ingest
from dlq.models import DeadLetter
from tests import browser
from tests.support import unique, until
from tests.support.secured import PASSWORD, documented_acls, token_endpoint
from towpath.definition import Definition
from towpath.errors import SetupError
from towpath.kafka.connection import Connection
from towpath.names import CONTROL_TOPIC
from towpath.runtime.control import ControlFollower
from towpath.runtime.topic_watch import TopicWatch

READ_ONLY, WRITES = "Control plane, read-only", "Control plane, with writes"
RUN, SERVICES = [*PYTHON, "towpath", "run", "service:consumer"], Path(browser.__file__).parent


def least(definition, *headings):
    names = {
        "SOURCE": definition.topics,
        "RETRY": definition.retry_topics,
        "REPLAY": [definition.replay_topic],
        "DLT": [definition.dead_letter_topic],
        "OUTPUT": [],
        "GROUP": [definition.group_id],
    }
    return set().union(*(documented_acls(heading, **names) for heading in headings))


def definition_on(broker, cluster):
    name = unique("invoicer")
    basics = {"name": name, "groupId": name, "cluster": cluster, "effect": "none"}
    retries = {"retryStrategy": "retry-topics", "maxAttempts": 2, "backoffMs": 100}
    own = {"topics": [broker.create_topic()], "owner": {"team": "payments"}}
    return Definition.model_validate(basics | own | {"errorHandling": retries})


@pytest.fixture
def launcher(tmp_path):
    with closing(Launcher(tmp_path)) as launcher:
        yield launcher


def test_the_watcher_a_replay_and_the_runtime_work(secured, postgres, valkey, launcher, tmp_path):
    servers = {"database_url": postgres.create_database(), "broker_url": valkey.url_of(7)}
    parts = Product(launcher, tmp_path / "secrets", port=free_port(), demo=True, **servers)
    parts.start()
    # The processes start on an address that answers nothing, and have to take up the change.
    company = set_up_company(parts, f"127.0.0.1:{free_port()}")
    admin, owner, reviewer = map(company.client, ("admin", "owner", "reviewer"))
    definition, cluster = definition_on(secured, company.cluster), f"clusters/{company.cluster}/"
    name, [topic] = definition.name, definition.topics
    ours = least(definition, READ_ONLY, WRITES)
    secured.add_user("invoicer")
    secured.allow_only("invoicer", least(definition, "Runtime"))
    secured.allow_only("towpath", ours)
    admin.patch(cluster, **secured.scram("towpath"))

    def approve():
        [asked] = reviewer.each("approvals/", state="pending")
        reviewer.post(f"approvals/{asked['id']}/approve/")

    owner.post("consumers/", definition=definition.as_data())
    approve()
    until(lambda: CONTROL_TOPIC in (admin.get(cluster)["topics"] or ()), timeout=60)
    until(lambda: secured.read(CONTROL_TOPIC), timeout=60)
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    variables = {f"KAFKA_{k.upper()}": v for k, v in secured.scram("invoicer").items()} | {
        "KAFKA_SASL_PASSWORD": "",
        "KAFKA_SASL_PASSWORD_FILE": str(tmp_path / "password"),
        "TOWPATH_URL": company.url,
        "TOWPATH_TOKEN": owner.post(f"consumers/{name}/tokens/", name="run")["token"],
        "SERVICE_CONSUMER": name,
        "SERVICE_FOLDER": str(tmp_path),
    }
    launcher.start("Service", RUN, env=variables, cwd=SERVICES)
    secured.produce(topic, [{"key": "k", "value": json.dumps({"order": "large", "amount": 500})}])
    [letter] = until(lambda: list(owner.each("dead-letters/", consumer=name)), timeout=60)
    until(lambda: owner.get(f"consumers/{name}/")["lag"] == 0, timeout=60)
    assert admin.post(f"{cluster}test/")["passed"]

    (tmp_path / "fixed").touch()
    secured.allow_only("towpath", ours - {("Write", "transactional id", "towpath.replay.*")})
    asked = owner.post("replays/", consumer=name, dead_letters=[letter["id"]], reason="Fixed")
    approve()
    replay, denial = f"replays/{asked['id']}/", "Write on the transactional id towpath.replay.*"
    until(lambda: denial in json.dumps(owner.get(replay)), timeout=60)
    secured.allow_only("towpath", ours)
    until(lambda: owner.get(replay)["state"] == "finished", timeout=90)
    assert (tmp_path / "handled-large").exists()

    logs = "".join(log.read_text() for log in tmp_path.rglob("*.log"))
    assert name in logs
    assert PASSWORD not in logs + repr([m.value() for m in secured.read(CONTROL_TOPIC)])


def test_a_missing_acl_is_named_by_the_test_and_on_the_consumers_page(world, secured):
    definition = definition_on(secured, "main")
    for topic in definition.own_topics:
        secured.create_topic(topic)
    consumer = world.approved(**definition.as_data())
    api, [source] = world.api(world.admin), definition.topics
    api.patch("/api/v1/clusters/main/", secured.scram("towpath"))
    withheld = {
        ("Read", "topic", definition.dead_letter_topic),
        ("DescribeConfigs", "topic", definition.replay_topic),
        ("Read", "topic", source),
        ("Write", "topic", definition.replay_topic),
        ("Read", "group", definition.group_id),
        ("Read", "group", "towpath.replay.*"),
        ("Write", "transactional id", "towpath.replay.*"),
    }
    secured.allow_only("towpath", least(definition, READ_ONLY, WRITES) - withheld)

    findings = api.post("/api/v1/clusters/main/test/").json()["findings"]
    named = {found["message"].partition(" is missing")[0] for found in findings if found["cause"]}
    assert named == {"The ACL {} on the {} {}".format(*acl) for acl in withheld}

    world.cluster.refresh_from_db()
    Survey(world.cluster).step()
    AclSurvey(world.cluster).step()
    page = world.browser(world.viewer).get(consumer.get_absolute_url()).content.decode()
    assert f"The ACL Read on the topic {definition.dead_letter_topic} is missing" in page


def test_a_denied_dead_letter_topic_holds_up_no_other_and_is_read_once_allowed(world, secured):
    denied, other = definitions = [definition_on(secured, "main") for _ in range(2)]
    for definition in definitions:
        secured.create_topic(definition.dead_letter_topic)
        secured.produce(definition.dead_letter_topic, [{"value": "1"}])
        world.approved(**definition.as_data())
    cluster = update_cluster(actor=world.admin, cluster=world.cluster, **secured.scram("towpath"))
    ours = least(denied, READ_ONLY) | least(other, READ_ONLY)
    secured.allow_only("towpath", ours - {("Read", "topic", denied.dead_letter_topic)})

    def stored():
        return set(DeadLetter.objects.values_list("consumer__name", flat=True))

    with closing(Ingest(cluster)) as ingest:
        until(lambda: ingest.step() or stored())
        assert stored() == {other.name}
        secured.allow_only("towpath", ours)
        until(lambda: ingest.step() or stored() == {other.name, denied.name})


def test_a_reset_and_a_backfills_end_name_their_acls_and_work_with_them(secured):
    definition, connection = definition_on(secured, "main"), Connection(**secured.scram("towpath"))
    group, offsets = definition.group_id, [(definition.topics[0], 0, 0)]

    def answers():
        reset = write(Order(connection, group, time.time() + 40, offsets))
        tidy = write(Order(connection, f"{group}.backfill.1", time.time() + 40))
        return [answer.detail or answer.outcome for answer in (reset, tidy)]

    secured.allow_only("towpath", least(definition, READ_ONLY))
    assert answers() == [
        f"The ACL Read on the group {group} is missing",
        f"The ACL Delete on the group {group}.backfill.1 is missing",
    ]
    secured.allow_only("towpath", least(definition, READ_ONLY, WRITES))
    assert answers() == ["done", "done"]


def test_publishing_and_following_the_control_topic_name_their_acls(world, secured):
    consumer = world.approved(**definition_on(secured, "main").as_data())
    update_cluster(actor=world.admin, cluster=world.cluster, **secured.scram("towpath"))
    ours = least(consumer.definition, READ_ONLY, WRITES)
    for operation, topic in (
        ("Create", consumer.definition.dead_letter_topic),
        ("Write", CONTROL_TOPIC),
    ):
        secured.allow_only("towpath", ours - {(operation, "topic", topic)})
        consumer.refresh_from_db()
        control.publish(consumer)
        consumer.refresh_from_db()
        assert f"The ACL {operation} on the topic {topic} is missing" in consumer.publish_error

    secured.allow_only("towpath", [("Describe", "topic", CONTROL_TOPIC)])
    settings = Connection(**secured.scram("towpath")).settings()
    follower = ControlFollower(consumer.name, settings, TopicWatch(settings), Mock())
    with closing(follower), pytest.raises(SetupError, match=f"Read on the topic {CONTROL_TOPIC}"):
        follower.catch_up()


def test_a_runtime_signs_in_by_oidc_and_names_the_acls_that_it_lacks(secured, launcher, tmp_path):
    definition = definition_on(secured, "main")
    for topic in definition.own_topics:
        secured.create_topic(topic)
    data = definition.as_data()
    file = {"kafkaConsumer": {"consumers": {data.pop("name"): data}}}
    (tmp_path / "definition.yaml").write_text(json.dumps(file))
    acls = least(definition, "Runtime")
    secured.allow_only("by-oidc", acls - {("Read", "group", definition.group_id)})
    order = json.dumps({"order": "large", "amount": 500})
    secured.produce(definition.topics[0], [{"key": "k", "value": order}])
    with token_endpoint(secured) as endpoint:
        variables = {
            "KAFKA_BOOTSTRAP_SERVERS": secured.listeners["SASL"],
            "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
            "KAFKA_SSL_CA_FILE": str(secured.folder / "ca.pem"),
            "KAFKA_SASL_MECHANISM": "OAUTHBEARER",
            "KAFKA_OAUTH_TOKEN_URL": endpoint.url,
            "KAFKA_OAUTH_CLIENT_ID": "by-oidc",
            "KAFKA_OAUTH_CLIENT_SECRET": PASSWORD,
            "SERVICE_CONSUMER": definition.name,
            "SERVICE_FOLDER": str(tmp_path),
        }
        command = [*RUN, "--definition", str(tmp_path / "definition.yaml")]
        launcher.start("Service", command, env=variables, cwd=SERVICES)
        log, dead_letters = tmp_path / "service.log", definition.dead_letter_topic
        until(lambda: f"Read on the group {definition.group_id} is missing" in log.read_text(), 60)
        secured.allow_only("by-oidc", acls - {("Write", "topic", dead_letters)})
        until(lambda: f"{dead_letters} cannot be written" in log.read_text(), 60)
        assert "the ACL Write on it" in log.read_text()
        secured.allow_only("by-oidc", acls)
        until(lambda: secured.read(dead_letters), timeout=60)
