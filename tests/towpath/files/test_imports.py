"""Spring Boot's files, and plain clients' properties."""

import pytest

from towpath.files import DefinitionError, read_text, to_yaml


def read(text, **options):
    (definition,), _ = read_text(text, **options)
    return definition


@pytest.mark.parametrize(
    "text",
    [
        "spring:\n  kafka:\n    consumer:\n      max-poll-interval: 2m",
        "spring.kafka.consumer:\n  maxPollInterval: PT2M",
        "spring.kafka.consumer.max_poll_interval=120s",
        "SPRING_KAFKA_CONSUMER_MAXPOLLINTERVAL=120000",
        "spring.kafka.consumer.properties[max.poll.interval.ms]=120000",
        'spring.kafka.properties:\n  "[max.poll.interval.ms]": "120000"',
        "spring.kafka.consumer.properties:\n  max:\n    poll.interval.ms: 120000",
        "limit=2m\nspring.kafka.consumer.max-poll-interval=${POLL:${limit}}",
        "spring.kafka.consumer.max-poll-interval=1s\n"
        "spring.kafka.consumer.properties.max.poll.interval.ms=120000\n"
        "spring.kafka.properties.max.poll.interval.ms=5",
    ],
)
def test_spring_settings_bind_as_they_do_in_boot(text):
    assert read(text).max_poll_interval_ms == 120_000


@pytest.mark.parametrize(
    ("text", "client", "auto_commit", "isolation"),
    [
        ("spring.kafka.consumer.group-id=g", "spring", False, "read_uncommitted"),
        ("group.id=g", "java", True, "read_uncommitted"),
        ("group.id=g\nfetch.wait.max.ms=10", "librdkafka", True, "read_committed"),
    ],
)
def test_what_is_left_out_takes_that_clients_default_and_is_marked(
    text, client, auto_commit, isolation
):
    found = read(text)
    assert (found.client, found.auto_commit, found.isolation_level) == (
        client,
        auto_commit,
        isolation,
    )
    assert (found.mode, found.name, found.auto_offset_reset) == ("observed", "g", "latest")
    assert {"autoCommit", "autoOffsetReset"} <= set(found.assumed)
    assert "groupId" not in found.assumed


def test_librdkafka_with_its_own_offset_store_does_not_count_as_auto_commit():
    assert read("group.id=g\nenable.auto.offset.store=false").auto_commit is False


@pytest.mark.parametrize(
    ("line", "rebalancing"),
    [
        ("", "eager"),
        ("partition.assignment.strategy=org.x.CooperativeStickyAssignor", "cooperative"),
        (
            "partition.assignment.strategy=RangeAssignor,\\\n  CooperativeStickyAssignor",
            "eager",
        ),
        ("group.protocol=CONSUMER", "kip-848"),
    ],
)
def test_the_assignor_and_protocol_say_how_it_rebalances(line, rebalancing):
    assert read(f"group.id=g\n{line}").rebalancing == rebalancing


def test_a_placeholders_default_is_assumed_and_one_without_is_asked_for(monkeypatch):
    monkeypatch.setenv("GROUP", "from-the-environment")
    text = "spring.kafka.consumer.group-id=${GROUP}\nspring.kafka.listener.concurrency=${N:4}"
    (found,), notes = read_text(text)
    assert (found.group_id, found.concurrency, "concurrency" in found.assumed) == ("", 4, True)
    assert "only the environment knows" in notes[0]
    assert read(text, given={"groupId": "given", "topics": ["t"]}).group_id == "given"


PROFILES = """
spring.profiles.active: dev
spring.profiles.group.live: [prod, eu]
spring.kafka.consumer.group-id: base
---
spring.config.activate.on-profile: dev
spring.kafka.consumer.group-id: dev
---
spring.config.activate.on-profile: "prod & !(eu | us)"
spring.kafka.consumer.group-id: prod
---
spring.config.activate.on-profile: prod & eu
spring.kafka.consumer.group-id: prod-eu
"""


@pytest.mark.parametrize("kind", ["yml", "properties"])
@pytest.mark.parametrize(
    ("profiles", "group"),
    [([], "dev"), (["prod"], "prod"), (["prod", "us"], "base"), (["live"], "prod-eu")],
)
def test_profiles_choose_documents(kind, profiles, group):
    as_properties = (
        PROFILES.replace("---", "#---").replace(": ", "=").translate(dict.fromkeys(b'"[]'))
    )
    imported = read_text(PROFILES if kind == "yml" else as_properties, profiles=profiles)
    assert imported.definitions[0].group_id == group
    assert "not active" in imported.notes[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PROFILES, {"profiles": ["prd"]}, "no profile prd"),
        ("spring.application.name=web", {}, "no settings under `spring.kafka`"),
        ("a=${b}${b}\nb=${a}\nspring.kafka.consumer.group-id=${a}", {}, "Line 3: .* never end"),
        ("spring.kafka.consumer.max-poll-interval=soon", {}, "Line 1: `maxPollIntervalMs`"),
        ("group.id=g\n\nenable.auto.commit=false # safe", {}, "Line 3: `autoCommit`"),
    ],
)
def test_what_is_unclear_is_named(text, options, message):
    with pytest.raises(DefinitionError, match=message):
        read_text(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        'group.id=g\nsasl.jaas.config=PlainLoginModule required password="hunter2";',
        "spring.kafka.consumer.group-id: g\nspring.datasource.password: hunter2",
        "spring.kafka.consumer.group-id: g\npassword: [hunter2",
        "spring.kafka.consumer.group-id: g\npassword: *hunter2",
        "spring.kafka.consumer.group-id: g\npassword: !hunter2!x y",
        "spring.kafka.consumer.group-id: g\npassword: a\npassword: hunter2",
        "group.id=g\npassword=\\uhunter2",
    ],
)
def test_payloads_stay_private_a_secret_reaches_no_definition_note_or_error(text):
    try:
        definitions, notes = read_text(text)
        shown = to_yaml(*definitions) + repr(notes)
    except DefinitionError as error:
        shown = str(error)
    assert "hunter2" not in shown
