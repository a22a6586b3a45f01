import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from consumers.models import Consumer, Group, Revision
from consumers.registry.editor.layout import LABELS
from tests.controlplane.world import errors
from towpath.definition import Definition

REGISTER = "/consumers/-/register/"
SECRET = "hunter2-hunter2"
SPRING = f"""
spring:
  application.name: billing
  kafka:
    properties.sasl.jaas.config: Login required password="{SECRET}";
    consumer:
      group-id: billing
      max-poll-records: 20
"""


def filled(page, **changes):
    """What a browser would send for the page's form."""
    fields = (field for field in page.context["form"] if not field.name.startswith("answers."))
    values = {field.name: field.value() for field in fields} | changes
    return {name: value for name, value in values.items() if not (value is None or value is False)}


@pytest.fixture
def browser(world):
    return world.browser(world.owner)


@pytest.fixture
def live(browser):
    def typing(**typed):
        form = filled(browser.get(REGISTER), **typed)
        return browser.post(REGISTER, form, headers={"HX-Request": "true"})

    return typing


def test_every_setting_has_a_field():
    schema = Definition.model_json_schema()
    paths = set()
    for key, described in schema["properties"].items():
        section = schema["$defs"].get(described.get("$ref", "").rpartition("/")[2])
        paths |= {f"{key}.{inner}" for inner in section["properties"]} if section else {key}
    assert paths - LABELS.keys() == {"autoCommit", "assumed", "answers"}


def test_the_form_and_the_api_give_the_same_definition(world, browser):
    form = filled(
        browser.get(REGISTER), name="typed", topics=" a,\nb ", groupId="typed", effect="none"
    )
    assert browser.post(REGISTER, form).url == "/consumers/typed/revisions/1/"
    body = {"definition": world.data(name="typed", topics=["a", "b"])}
    response = world.api(world.owner).post("/api/v1/consumers/typed/revisions/", body)
    assert errors(response)[None] == "Nothing differs from revision 1."


@pytest.mark.parametrize(
    "settings",
    [
        {"ackMode": "batch", "mask": ["a,b", "c d"], "answers": {"thread-safety": "Yes,\nso"}},
        {"ackMode": "manual", "autoCommit": True, "observability": {"dltAlert": False}},
        {"mode": "observed", "client": "java", "handlerP99Ms": 0.5},
        {"mode": "observed", "ordering": {"firstSequence": 0}, "assumed": ["groupId"]},
    ],
)
def test_a_form_that_is_not_touched_changes_nothing(world, browser, settings):
    url = f"/consumers/{world.register(**settings)}/revise/"
    form = filled(browser.get(url))
    assert "Nothing differs" in browser.post(url, form).text


def test_errors_stand_beside_their_fields_and_unfold_them(world, browser):
    url = f"/consumers/{world.approved()}/revise/"
    typed = {"owner.runbook": "wiki", "sessionTimeoutMs": "45 s"}
    refused = browser.post(url, filled(browser.get(url), **typed))
    assert refused.context["form"].errors.keys() == typed.keys()
    assert "open >" in refused.text


def test_an_empty_form_gets_a_partial_review_and_saves_nothing(live):
    preview = live(ackMode="auto", concurrency="many").context["preview"]
    assert [remark.path for remark in preview.lacking] == ["name", "topics", "groupId"]
    assert [remark.path for remark in preview.unreadable] == ["concurrency"]
    assert "auto-commit" in [item.rule for item in preview.review.blocking]
    assert not any("GROUP" in i.evidence or "TOPIC" in i.evidence for i in preview.review.items)
    assert not Consumer.objects.exists()


@pytest.mark.parametrize(
    "typed",
    [
        {"topics": "a, a"},
        {"topics": "a", "errorHandling.dltTopic": "a"},
        {"handlerP99Ms": "nan"},
        {"name": "no spaces"},
    ],
)
def test_what_cannot_be_read_is_named_and_left_out(live, typed):
    [remark] = live(**typed).context["preview"].unreadable
    assert remark.path == list(typed)[-1]


def test_fields_that_do_not_apply_are_hidden_unless_they_hold_a_value(live):
    def hidden(**typed):
        return set(live(**typed).context["preview"].hidden)

    assert {"client", "ordering.sequenceField"} <= hidden()
    assert hidden(mode="observed") & {"client", "limits.inFlightBytes"} == {"limits.inFlightBytes"}
    assert "ordering.sequenceField" not in hidden(**{"ordering.key": "orderId"})
    assert "heartbeatIntervalMs" in hidden(rebalancing="kip-848")
    assert "heartbeatIntervalMs" not in hidden(rebalancing="kip-848", heartbeatIntervalMs="9")


def test_the_clusters_free_topics_and_groups_are_suggested(world, live):
    world.register(name="taken")
    world.cluster.topics = {"orders": 3, "refunds": 1, "taken.dlt": 1, "__consumer_offsets": 50}
    world.cluster.save()
    Group.objects.create(cluster=world.cluster, name="free")
    Group.objects.update(is_listed=True)
    found = live().context["suggestions"]
    assert [s.name for s in found["topics"] + found["groupId"]] == ["orders", "refunds", "free"]
    [completion] = live(topics="orders, fun").context["suggestions"]["topics"]
    assert completion.value == "orders, refunds"


@pytest.mark.parametrize("field", ["text", "file"])
def test_a_file_fills_the_form_and_its_secrets_go_nowhere(world, browser, caplog, field):
    upload = SimpleUploadedFile("application.yml", SPRING.encode("utf-8-sig"))
    given = {field: upload if field == "file" else SPRING, "topics": "orders", "mask": "card"}
    page = browser.post(REGISTER, filled(browser.get(REGISTER), fill="", **given))
    form = filled(page, confirmed=["sessionTimeoutMs"], autoOffsetReset="earliest")
    assert browser.post(REGISTER, form).status_code == 302

    saved = Revision.objects.get().definition
    assert (saved.client, saved.max_poll_records, saved.mask) == ("spring", 20, ("card",))
    assert "isolationLevel" in saved.assumed
    assert not {"sessionTimeoutMs", "autoOffsetReset", "maxPollRecords"} & set(saved.assumed)
    assert SECRET not in page.text + caplog.text + saved.model_dump_json()


def test_an_unreadable_file_loses_nothing_and_is_not_echoed(browser):
    typed = filled(browser.get(REGISTER), name="kept", fill="", text=f'a: "{SECRET}\nb: [')
    page = browser.post(REGISTER, typed)
    assert page.context["file_error"]
    assert page.context["form"]["name"].value() == "kept"
    assert SECRET not in page.text


def test_a_clash_keeps_what_was_typed_and_shows_both_values(world, browser):
    consumer = world.approved()
    url = f"/consumers/{consumer}/revise/"
    form = filled(browser.get(url), concurrency="3", description="Mine", reason="Busy")
    world.revise(consumer, concurrency=2, instances=5)

    page = browser.post(url, form)
    assert page.context["conflict"].clashes == [("concurrency", 3, 2)]
    browser.post(url, filled(page))
    latest = Consumer.objects.get().latest
    saved = latest.definition
    assert (saved.concurrency, saved.description, saved.instances) == (3, "Mine", 5)
    assert latest.approval.reason == "Busy"
