import json
from base64 import b64decode

import pytest

from consumers.lifecycle.services import retire
from controlplane.approvals.services import send_back
from dlq.masks import Masked, Undecodable
from dlq.models import DeadLetter
from dlq.records import Record
from tests.dlq.letters import ask, store

CARD = "4111-1111"
PAYLOAD = json.dumps({"card": {"number": CARD}, "order": "o-1"}).encode()


def seen(world, letter, *more):
    browser = world.browser(world.admin)
    api = f"/api/v1/dead-letters/{letter.pk}/"
    urls = ("/dead-letters/", letter.get_absolute_url(), "/replays/ask/", "/api/v1/dead-letters/")
    content = browser.get(api).json()["content"]
    encoded = [content["key"], content["value"], *(h["value"] for h in content["headers"])]
    pages = [browser.get(url).text for url in (*urls, api, *more)]
    return "".join([*pages, *(b64decode(part or "").decode("latin-1") for part in encoded)])


def test_payloads_stay_private_under_a_mask_also_where_the_value_recurs(world):
    consumer = world.approved(mask=["card.number"])
    letter = store(consumer, PAYLOAD, f"Key (number)=({CARD}) exists", key=CARD.encode())
    text = seen(world, letter, ask(world, consumer, [letter]).get_absolute_url())
    assert CARD not in text
    assert "Key (number)=([masked]) exists" in text
    assert "o-1" in text
    assert letter.record.value == PAYLOAD


def test_a_message_that_is_cut_within_a_masked_value_shows_none_of_it(world):
    letter = store(world.approved(mask=["number"]), PAYLOAD, "x" * 294 + CARD)
    assert "4111-" not in seen(world, letter)


@pytest.mark.parametrize("value", [PAYLOAD[:-1], b"\xff" + PAYLOAD, json.dumps(CARD).encode()])
def test_a_payload_that_cannot_be_decoded_is_withheld_while_masks_exist(world, value):
    text = seen(world, store(world.approved(mask=["card.number"]), value, f"Cannot read {CARD}"))
    assert CARD not in text
    assert "withheld" in text


def test_a_mask_applies_when_proposed_and_only_an_approval_lifts_it(world):
    consumer = world.approved()
    letter = store(consumer, PAYLOAD)
    assert CARD in seen(world, letter)
    adding = world.revise(consumer, mask=["card"])
    assert CARD not in seen(world, letter)
    send_back(actor=world.owner, approval=adding.approval, comment="Never mind")
    assert CARD not in seen(world, letter)
    lifting = world.revise(consumer, mask=[])
    assert CARD not in seen(world, letter)
    assert (
        "uncovers <b>card</b>" in world.browser(world.reviewer).get(lifting.get_absolute_url()).text
    )
    world.approve(lifting)
    assert CARD in seen(world, letter)


def test_on_a_shared_topic_every_consumers_masks_hold(world):
    shared = {"mode": "observed", "errorHandling": {"dltTopic": "orders-dlt"}}
    letter = store(world.approved(**shared), PAYLOAD, topic="orders-dlt")
    other = world.register(mask=["card"], **shared)
    assert CARD not in seen(world, letter)
    retire(actor=world.owner, consumer=other, reason="Retiring lifts no mask")
    assert CARD not in seen(world, letter)


@pytest.mark.parametrize(
    ("mask", "value", "shown"),
    [
        (
            "lines.pin",
            '{"lines":[{"pin":12},{"n":123}]}',
            '{"lines":[{"pin":"[masked]"},{"n":123}]}',
        ),
        ("pin", '{"data":{"PIN":1.50},"p":1.10}', '{"data":{"PIN":"[masked]"},"p":1.10}'),
        ("a", '{"a":{"b":"Köln"},"c":"in Köln"}', '{"a":"[masked]","c":"in [masked]"}'),
        ("*", '{"a":1}', '"[masked]"'),
        ("Header:token", '{"t":"s3cret"}', '{"t":"[masked]"}'),
        ("header:Token", '{"t":"s3cret"}', '{"t":"[masked]"}'),
    ],
)
def test_a_mask_reaches_through_lists_and_envelopes_and_leaves_the_rest_exact(mask, value, shown):
    masked = Masked(Record(None, value.encode(), [("token", b"s3cret")]), [mask])
    assert masked.payload().decode() == shown


def test_a_value_is_masked_as_a_traceback_would_escape_it():
    value = json.dumps({"name": "Zoë O'Neil\n"}, ensure_ascii=False).encode()
    masked = Masked(Record(None, value, []), ["name"])
    for quoted in (repr(json.loads(value)), json.dumps(json.loads(value)), repr(value)):
        assert "Neil" not in masked.text(quoted)


def test_a_document_within_a_string_is_withheld():
    with pytest.raises(Undecodable):
        Masked(Record(None, json.dumps({"body": PAYLOAD.decode()}).encode(), []), ["card.number"])


@pytest.mark.parametrize(
    "mask",
    [
        *("cards[*].number", "cards[0].number", "cards[].number", "cards.0.number", "cards.*"),
        *("$..number", "$.cards[*].number", "$['cards'][0]['number']", "/cards/0/number"),
        *("*.number", "cards.*.number"),
    ],
)
def test_a_mask_holds_however_people_write_a_path(mask):
    value = json.dumps({"cards": [{"number": CARD}], "order": "o-1"}).encode()
    shown = Masked(Record(None, value, []), [mask]).payload().decode()
    assert (CARD in shown, "o-1" in shown) == (False, True)


def test_masks_stay_on_a_topic_that_their_consumer_has_left(world):
    shared = {"mode": "observed", "errorHandling": {"dltTopic": "orders-dlt"}}
    letter = store(world.approved(**shared), PAYLOAD, topic="orders-dlt")
    other = world.approved(mask=["card"], **shared)
    world.approve(world.revise(other, errorHandling={"dltTopic": "its-own"}))
    assert CARD not in seen(world, letter)


def test_masks_stay_on_a_topic_that_another_consumer_takes_over(world):
    first = world.approved(name="first", mask=["card"])
    world.observe(first, [])
    retire(actor=world.owner, consumer=first, reason="Replaced")
    heir = world.approved(errorHandling={"dltTopic": "first.dlt"})
    letter = store(heir, PAYLOAD, topic="first.dlt")
    DeadLetter.objects.update(failed_at=first.approved.approval.decided_at)
    assert CARD not in seen(world, letter)
