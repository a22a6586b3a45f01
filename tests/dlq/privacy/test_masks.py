import json
import traceback
from base64 import b64encode
from functools import partial

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from consumers.lifecycle.services import retire
from controlplane.approvals.services import send_back
from dlq.models import DeadLetter, FailureGroup
from dlq.privacy import search
from dlq.privacy.content import REBUILDING
from dlq.privacy.decoding import decode
from dlq.privacy.masked import Masked
from dlq.privacy.projection import refresh
from dlq.privacy.rules import Rules
from dlq.privacy.staleness import rebuilding
from dlq.records import Record
from tests.dlq.letters import ask, store
from tests.dlq.privacy.sight import content, failed, found, rebuild, seen
from towpath.wire.headers import Stamp

CARD = "4111-1111"
PAYLOAD = json.dumps({"card": {"number": CARD}, "order": "o-1"}).encode()


def under(masks, value, headers=(), message="", show_only=()):
    rules = Rules(tuple(masks), (tuple(show_only),) if show_only else ())
    read = partial(decode, schemas=None, text_is_expected=False)
    return Masked([Record(None, value, list(headers))], Stamp(error_message=message), rules, read)


def payload(masks, value, **more):
    return under(masks, value.encode(), **more).record()[0].value.decode()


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
def test_a_payload_that_cannot_be_decoded_is_withheld(world, value):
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
            "lines.age",
            '{"lines":[{"age":12},{"n":123}]}',
            '{"lines":[{"age":"[masked]"},{"n":123}]}',
        ),
        ("age", '{"data":{"AGE":1.50},"p":1.10}', '{"data":{"AGE":"[masked]"},"p":1.10}'),
        ("a", '{"a":{"b":"Köln"},"c":"in Köln"}', '{"a":"[masked]","c":"in [masked]"}'),
        ("*", '{"a":1}', '"[masked]"'),
        ("Header:ticket", '{"t":"s3cret"}', '{"t":"[masked]"}'),
        ("header:Ticket", '{"t":"s3cret"}', '{"t":"[masked]"}'),
    ],
)
def test_a_mask_reaches_through_lists_and_envelopes_and_leaves_the_rest_exact(mask, value, shown):
    assert payload([mask], value, headers=[("ticket", b"s3cret")]) == shown


def test_a_value_is_masked_as_a_traceback_would_escape_it():
    value = json.dumps({"name": "Zoë O'Neil\n"}, ensure_ascii=False).encode()
    for quoted in (repr(json.loads(value)), json.dumps(json.loads(value)), repr(value)):
        assert "Neil" not in under(["name"], value, message=quoted).message()


def test_a_document_within_a_string_is_masked_too():
    shown = json.loads(payload(["card.number"], json.dumps({"body": PAYLOAD.decode()})))
    assert json.loads(shown["body"]) == {"card": {"number": "[masked]"}, "order": "o-1"}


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
    shown = payload([mask], value.decode())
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


@pytest.mark.parametrize(
    "name",
    [
        *("password", "newPassword", "password_confirmation", "accessToken", "x-api-key", "APIKey"),
        *("Authorization", "client_secret", "cvv", "CVV2", "cardNumber", "pin", "Set-Cookie"),
    ],
)
def test_a_name_that_looks_like_a_secret_is_masked_by_default(name):
    value = json.dumps({"in": [{name: "hunter"}]}).encode()
    masked = under([], value, [(name, b"gatherer")], f"hunter, gatherer and {name}=farmer")
    assert masked.message() == f"[masked], [masked] and {name}=[masked]"
    assert "hunter" not in masked.record()[0].value.decode()
    assert masked.record()[0].headers == [(name, b"[masked]")]


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("card 4111111111111111.", "4111111111111111"),
        ("4111 1111 1111 1111", "1111"),
        ("order 4000 5555-5555-5555-4444", "4444"),
        ("amex 3782 822463 10005", "822463"),
        ("pan_4242424242424242", "4242"),
        ("postgres://app:hunter2@db/x", "hunter2"),
        ("sent Bearer abc123def456", "abc123"),
        ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln", "eyJ"),
        ("{'password': 'two words'}", "words"),
        ("Key (password)=(hunter2) exists", "hunter2"),
        ("<apiKey>hunter2</apiKey>", "hunter2"),
    ],
)
def test_a_value_that_looks_like_a_secret_is_masked_anywhere(text, secret):
    places = [
        under([], b"{}", message=text).message(),
        payload([], json.dumps({"note": text})),
        payload([], json.dumps({text: 1})),
        under([], b"{}", [("note", text.encode())]).record()[0].headers[0][1].decode(),
    ]
    assert [place for place in places if secret in place or "[masked]" not in place] == []


def test_a_card_is_masked_as_a_json_number():
    assert payload([], '{"n":4111111111111111}') == '{"n":"[masked]"}'


def test_ordinary_ids_times_and_numbers_stay_digit_for_digit():
    # Ten in a row of each, so that one passes Luhn's check.
    starts = (1767225600000, 1767225600000000, 4611686018427387900, 20270102143616, 2**70)
    numbers = ",".join(str(start + n) for start in starts for n in range(10))
    value = (
        f'{{"ids":[{numbers}],"rate":0.4111111111111111,"sum":1.100000000000000000000001,'
        '"tokenCount":3,"authorizationId":"a-1","shipping":"air","id":"4111111111111112",'
        '"hash":"a1b2c34111111111111111d4e5f6"}'
    )
    assert payload([], value) == value


def test_payloads_stay_private_in_a_key_an_event_id_an_event_type_and_a_trace(world):
    trace = (
        "java.lang.IllegalStateException: no swordfish\n\tat com.shop.Pay.take(Pay.java:737)\n"
        "Caused by: com.shop.Refused: 737 for SWORDFISH\n\t... 3 more\n"
    )
    secrets = {"password": "swordfish", "cvv": 737, "eventId": "e-swordfish"}
    facts = {"error_traceback": trace, "event_type": "got.swordfish"}
    letter = failed(world.approved(), secrets, "swordfish", b"k-swordfish", **facts)
    assert "swordfish" not in seen(world, letter).lower()
    assert content(world, letter).traceback == (
        "java.lang.IllegalStateException: no [masked]\n\tat com.shop.Pay.take(Pay.java:737)\n"
        "Caused by: com.shop.Refused: [masked] for [masked]\n\t... 3 more\n"
    )


def test_a_value_that_an_error_cuts_short_is_masked():
    value = b'{"secret":"correct horse battery staple"}'
    assert under([], value, message="Row (correct horse bat...)").message() == "Row ([masked]...)"


def test_thousands_of_masked_values_are_each_hidden():
    value = json.dumps({"users": [{"password": f"word{n}"} for n in range(5000)]}).encode()
    assert under([], value, message="Refused word4999").message() == "Refused [masked]"


def test_show_only_hides_all_that_it_does_not_list(world):
    consumer = world.approved(showOnly=["order.id", "header:trace"])
    order = {"order": {"id": "o-1", "buyer": "Jane Doe"}, "other": {"order": {"id": "o-2"}}}
    headers = [("trace", b"t-1"), ("tenant", b"acme")]
    text = seen(world, failed(consumer, order, "Jane Doe of acme lost o-1", b"user-77", headers))
    assert "[masked] of [masked] lost o-1" in text
    assert "t-1" in text
    assert [word for word in ("Jane", "o-2", "acme", "user-77") if word in text] == []


def test_show_only_tightens_when_proposed_and_loosens_when_approved(world):
    consumer = world.approved()
    letter = failed(consumer, {"a": "one", "b": "two"})
    world.revise(consumer, showOnly=["a"])
    wider = world.revise(consumer, showOnly=["a", "b"])
    assert content(world, letter).record.value == b'{"a":"one","b":"[masked]"}'
    assert "uncovers <b>b</b>" in world.browser(world.reviewer).get(wider.get_absolute_url()).text
    world.approve(wider)
    assert json.loads(content(world, letter).record.value) == {"a": "one", "b": "two"}


def test_a_new_mask_hides_the_projection_at_once_and_it_is_rebuilt(world):
    consumer = world.approved()
    letter = failed(consumer, {"name": "Quixote", "n": "o-1"}, "No Quixote", event_type="Quixote")
    assert found(world.admin, "quixote") == [letter]

    world.revise(consumer, mask=["name"])
    text = seen(world, letter)
    assert ("Quixote" in text, REBUILDING in text) == (False, True)
    assert found(world.admin, "quixote") == []
    assert (
        world.api(world.admin).get("/api/v1/dead-letters/?event_type=Quixote").json()["results"]
        == []
    )

    rebuild(world)
    text = seen(world, letter)
    assert ("Quixote" in text, REBUILDING in text, rebuilding().exists()) == (False, False, False)
    assert (found(world.admin, "quixote"), found(world.admin, "o-1")) == ([], [letter])
    assert not FailureGroup.objects.filter(message__contains="Quixote").exists()


def test_errors_of_undecodable_payloads_group_without_quoting_them(world):
    consumer = world.approved()
    for name in ("Quixote", "Sancho"):
        value = f'{{"name":"{name}", oops'.encode()
        letter = failed(consumer, value, f"Unexpected character after {name} in {value!r}")
        assert name not in seen(world, letter)
    assert FailureGroup.objects.get().message.startswith("Unexpected character after")
    failed(consumer, b"\xff", "Invalid start byte")
    assert FailureGroup.objects.count() == 2


def spring_like(consumer, source):
    letter = failed(consumer, {"order": "o-1"}, "Refused swordfish", b"swordfish")
    DeadLetter.objects.update(source=source)
    refresh(consumer, [letter])
    return letter


def test_an_error_that_quotes_what_only_the_original_has_is_never_shown(world):
    consumer = world.approved(mask=["word"])
    letter = spring_like(consumer, "wanted")
    assert "swordfish" not in seen(world, letter)
    original = Record(b"swordfish", b'{"order":"o-1","word":"swordfish"}', [])
    DeadLetter.objects.update(source="fetched", sealed_original=original.sealed())
    refresh(consumer, [letter])
    text = seen(world, letter)
    assert "swordfish" not in text
    assert "Refused [masked]" in text
    assert "field word is missing from the copy" in text


def test_an_error_waits_for_the_original_under_the_default_masks_too(world):
    consumer = world.approved()
    letter = failed(consumer, {"order": "o-1"}, "Refused swordfish")
    DeadLetter.objects.update(source="wanted")
    refresh(consumer, [letter])
    assert "swordfish" not in seen(world, letter)
    assert (found(world.admin, "swordfish"), found(world.admin, "o-1")) == ([], [letter])


def test_an_error_is_withheld_if_a_masked_field_went_with_the_original(world):
    letter = spring_like(world.approved(mask=["word"]), "gone")
    assert "swordfish" not in seen(world, letter)
    assert found(world.admin, "swordfish", search.by_key) == []


def test_a_python_trace_keeps_its_shape_when_its_messages_are_withheld(world):
    try:
        json.loads("{Quixote")
    except ValueError as error:
        trace = "".join(traceback.format_exception(error)).replace("Expecting", "Quixote")
    letter = failed(world.approved(), b"{Quixote", error_traceback=trace)
    assert letter.error_class == "json.decoder.JSONDecodeError"
    assert "Quixote" not in seen(world, letter)
    assert letter.group.frame.startswith("test_masks.py in test_a_python_trace")


def test_a_card_deep_in_a_cloud_events_binary_data_is_masked():
    data = json.dumps({"text": "x " * 45_000, "n": "4111111111111111"}).encode()
    event = json.dumps({"data_base64": b64encode(data).decode()})
    assert payload([], event).endswith('"n":"[masked]"}}')


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(min_size=4), st.text(), st.binary(max_size=20))
def test_a_secret_of_any_characters_is_out_of_its_error(secret, prose, header):
    secret = f"zq{secret}"
    value = json.dumps({"password": secret, prose: prose}).encode()
    assume(prose != "password")
    masked = under([], value, [("h", header)], f"{prose} {secret} {secret!r}")
    assert secret not in masked.message() + masked.record()[0].value.decode()
