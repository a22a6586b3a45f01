"""Our YAML, as people write and save it."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner
from hypothesis import assume, example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from towpath.changes import changes_between
from towpath.cli import main
from towpath.definition import Definition
from towpath.files import MAX_BYTES, DefinitionError, json_schema, read_text, to_yaml

SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())
HEAD = "kafkaConsumer:\n  consumers:\n    c:\n      topic: t\n"


def read(*lines):
    (definition,) = read_text(HEAD + "".join(f"      {line}\n" for line in lines)).definitions
    return definition


def run_review(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return CliRunner().invoke(main, ["review", "--json", str(tmp_path / name)])


def shout(text):
    words = r"\b(true|false|earliest|manual|blocking|inbox|database|observed|json)\b"
    return re.sub(words, lambda word: word[0].upper(), text).replace("groupId", "GROUP_ID")


SAVED = {
    "as it is": str.encode,
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "with trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "with no last newline": lambda text: text.rstrip().encode(),
    "in capitals": lambda text: shout(text).encode(),
    "with quoted numbers": lambda text: re.sub(
        r"(?m)(^ *\S+ ?[:=] ?)(\d+)\b", r'\1"\2"', text
    ).encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_sample_gets_its_verdict_however_it_is_saved(tmp_path, sample, saved):
    text = sample.read_text()
    result = run_review(tmp_path, sample.name, SAVED[saved](text))
    assert result.exit_code == (1 if "Must block" in text else 0), result.output
    assert result.stdout == run_review(tmp_path, sample.name, text.encode()).stdout


@pytest.mark.parametrize(
    ("sample", "rules"),
    [
        ("consumer.properties", {"auto-commit", "heartbeat"}),
        ("spring-application.yml", {"stable-group", "auto-commit", "commit-strategy"}),
    ],
)
def test_a_sample_blocks_for_the_reasons_that_it_gives(tmp_path, sample, rules):
    result = run_review(tmp_path, sample, SAMPLES[0].with_name(sample).read_bytes())
    (consumer,) = json.loads(result.stdout)["consumers"]
    assert {item["rule"] for item in consumer["items"] if item["status"] == "blocking"} == rules


@pytest.mark.parametrize("group", ["007", "1.10", "1e3", "no", "2027-01-02", "0x1F", "12:30"])
def test_a_name_that_looks_like_something_else_stays_as_typed(group):
    assert read(f"groupId: {group}").group_id == group


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            ["groupId: g", "concurency: 2"],
            "Line 6: there is no key `concurency`. The nearest is `concurrency`.",
        ),
        (
            ["groupId: g", "ordering:", "  gapPolcy: x"],
            "Line 7: .* under `ordering`. The nearest is `gapPolicy`",
        ),
        (["groupId: g", "errorHandlin:", "  maxAttempts: 2"], "Line 6: .*`errorHandling`"),
        (["groupId: g", "maxAttempts: 2"], "Line 6: `maxAttempts` belongs under `errorHandling`"),
        (
            ["groupId: g", "concurrency: many"],
            "Line 6: `concurrency`: Input should be a valid integer",
        ),
        (["groupId: g", "maxPollIntervalMs: 300,000"], "Line 6: `maxPollIntervalMs`"),
        (["groupId: g", "groupId: h"], "Line 6: this key is on line 5 too"),
        (["groupId: g", "group-id: h"], "Line 6: `groupId` is on line 5 too"),
        (["groupId: g", "owner: payments"], "Line 6: `owner` takes settings"),
        (["groupId: [g, h]"], "Line 5: `groupId` takes one value"),
        (["groupId: g", "\teffect: none"], "Line 6: this is not YAML.*not tabs"),
        (
            ["groupId: g", "answers: {thread-safty: yes}"],
            "Line 6: .*The nearest is `thread-safety`",
        ),
        ([], "Line 3: A managed consumer needs `topic` and `groupId`"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(lines, message):
    with pytest.raises(DefinitionError, match=message):
        read(*lines)


def test_anchors_and_merges_share_settings_between_consumers():
    text = """
x-shared: &shared {topic: t, effect: none, concurrency: 2}
kafkaConsumer:
  consumers:
    a: {<<: *shared, groupId: a}
    b: {<<: *shared, groupId: b, concurrency: 3}
"""
    found = [(d.name, d.effect, d.concurrency) for d in read_text(text).definitions]
    assert found == [("a", "none", 2), ("b", "none", 3)]


def laughs(item):
    levels = (f"x-{n}: &a{n} {item(f'*a{n - 1}')}" for n in range(1, 25))
    return "x-0: &a0 {k: v}\n" + "\n".join(levels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"#" * (MAX_BYTES + 1), "larger than 1 MB"),
        (laughs(lambda alias: f"[{alias}, {alias}, {alias}]").encode(), "aliases"),
        (laughs(lambda alias: f"{{<<: [{alias}, {alias}, {alias}]}}").encode(), "aliases"),
        (b"a: &a [*a]", "nested"),
        (b"a: &a {<<: *a}", "nested"),
        (b"[" * MAX_BYTES, "nested"),
        (b"- " * 100_000, "nested"),
        (b"[" + b"a," * 200_000 + b"]", "200,000 keys and values"),
        (HEAD.encode("utf-16"), "not UTF-8"),
        (b"a: \x01", "characters"),
        (b"", "no `kafkaConsumer:`"),
        (b"just words", "no `kafkaConsumer:`"),
        (b"kafkaConsumers:\n  consumers: {}", "The nearest is `kafkaConsumer`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_exits_with_2_and_says_why(tmp_path, content, message):
    result = run_review(tmp_path, "file.yaml", content)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


TEXT = st.text(min_size=1, max_size=30) | st.sampled_from(
    ["null", "~", "no", "1.0", "1e3", "0o7", "09", "a\u2028b", "a, b", "#", "<<"]
)
SETTINGS = st.fixed_dictionaries(
    {"name": st.sampled_from(["c", "007", "null"]), "topics": st.just(["t", "1"]), "groupId": TEXT},
    optional={
        "description": TEXT,
        "mode": st.sampled_from(["managed", "observed"]),
        "client": st.sampled_from(["java", "spring", "librdkafka"]),
        "autoCommit": st.booleans(),
        "ackMode": st.sampled_from(["manual", "batch", "auto"]),
        "autoOffsetReset": st.sampled_from(["earliest", "latest"]),
        "handlerP99Ms": st.floats(1e-7, 1e6),
        "errorHandling": st.fixed_dictionaries({"maxAttempts": st.sampled_from([3, 10])}),
        "mask": st.lists(TEXT, max_size=2),
        "answers": st.dictionaries(st.just("private-logs"), TEXT),
    },
)


@given(SETTINGS)
@example({"name": "c", "topics": ["t"], "groupId": "g", "description": "a\x85b"})
def test_an_export_imports_to_the_same_definition_and_fits_the_schema(settings):
    if settings.get("client"):
        settings["mode"] = "observed"
    try:
        definition = Definition.model_validate(settings)
    except ValueError:
        assume(False)
    text = to_yaml(definition)
    assert read_text(text).definitions == [definition]
    assert Definition.model_validate(definition.as_data()) == definition
    SCHEMA.validate(YAML(typ="safe").load(text))


SCHEMA = jsonschema.Draft202012Validator(json_schema())


def test_the_schema_takes_the_samples_and_flags_a_misspelt_key():
    for sample in (sample for sample in SAMPLES if sample.suffix == ".yaml"):
        SCHEMA.validate(YAML(typ="safe").load(sample))
    assert not SCHEMA.is_valid({"kafkaConsumer": {"consumers": {"c": {"groupid": "g"}}}})


def test_risky_changes_come_first_and_say_why():
    before = read("groupId: g", "mask: [card]")
    changes = changes_between(before, read("groupId: h", "concurrency: 2"))
    assert [(c.path, bool(c.risk)) for c in changes] == [
        ("groupId", True),
        ("mask", True),
        ("concurrency", False),
    ]
