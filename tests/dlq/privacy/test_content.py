import json
from base64 import b64decode, b64encode

import pytest
from django.utils import timezone

from controlplane.audit.models import AuditEvent
from dlq.display import show_payload
from dlq.models import DeadLetter
from tests.controlplane.world import errors
from tests.dlq.privacy.sight import content, failed

SECRET = b'{"password":"swordfish","html":"<script>alert(1)</script>"}'


@pytest.mark.parametrize(
    ("data", "kind", "text"),
    [
        (b'{"n":9007199254740993,"p":1.10}', "json", '{\n  "n": 9007199254740993,\n  "p": 1.10\n}'),
        (b'{"cut', "text", '{"cut'),
        (b"[" * 5000 + b"]" * 5000, "text", "[" * 5000 + "]" * 5000),
        (b"K\xf6ln\x00\\", "bytes", r"K\xf6ln\x00\\"),
        (b"", "empty", ""),
        (None, "null", ""),
    ],
    ids=["digits", "cut", "deep", "binary", "empty", "null"],
)
def test_a_payload_is_shown_as_it_is(data, kind, text):
    assert show_payload(data)[:2] == (kind, text)


def page(world, letter):
    return world.browser(world.viewer).get(letter.get_absolute_url()).text


def test_a_payload_with_nothing_to_mask_is_given_byte_for_byte(world):
    value = b'{ "n": 9007199254740993,\n "p": 0.10000000000000000000001 }'
    assert content(world, failed(world.approved(), value)).record.value == value


def test_text_is_shown_where_the_consumer_expects_no_json(world):
    letter = failed(world.approved(payload={"format": "bytes"}), b"o-1,4111111111111111")
    assert content(world, letter).record.value == b"o-1,[masked]"


def test_a_cloud_events_binary_data_is_decoded_and_masked(world):
    event = {"specversion": "1.0", "id": "e-1", "type": "paid"}
    letter = failed(world.approved(), {**event, "data_base64": b64encode(SECRET).decode()})
    shown = content(world, letter)
    assert json.loads(shown.record.value)["data_base64"]["password"] == "[masked]"
    assert (shown.event_id, letter.event_type) == ("e-1", "paid")


def test_an_event_is_found_where_the_definition_says(world):
    places = {"eventId": "meta.id", "eventType": "header:kind"}
    consumer = world.approved(mode="observed", payload=places)
    letter = failed(consumer, {"meta": {"id": 7}}, headers=[("kind", b"paid")])
    assert (content(world, letter).event_id, letter.event_type) == ("7", "paid")


def test_a_payload_of_several_megabytes_is_shown_cut_and_masked_and_downloads_whole(world):
    lines = [{"sku": f"s-{n}", "note": "4111 1111 1111 1111"} for n in range(70_000)]
    letter = failed(world.approved(), {"lines": lines, "token": "swordfish"}, "Bad swordfish")
    text = page(world, letter)
    assert len(text) < 1_000_000
    assert ("s-1&quot;" in text, "It is cut here" in text) == (True, True)
    assert ("swordfish" in text, "4111" in text.partition('id="payload"')[2]) == (False, False)
    url = f"{letter.get_absolute_url()}download/"
    assert world.browser(world.viewer).post(url, {"reason": "x"}).content == letter.record.value


def test_a_reveal_needs_a_reason_and_is_audited_without_the_payload(world):
    letter = failed(world.approved(), SECRET[:-1], "Bad swordfish")
    browser, url = world.browser(world.viewer), f"{letter.get_absolute_url()}reveal/"
    assert "swordfish" not in browser.get(url).text + browser.post(url, {"reason": " "}).text
    text = browser.post(url, {"reason": "Incident"}).text
    assert ("Bad swordfish" in text, "&lt;script&gt;alert" in text) == (True, True)
    event = AuditEvent.objects.get(action="dead-letter.revealed")
    assert (event.actor, event.reason, event.details) == ("viewer", "Incident", {})


def test_a_download_is_an_attachment_and_is_audited(world):
    letter = failed(world.approved(), SECRET, key=None)
    api, url = world.api(world.viewer), f"/api/v1/dead-letters/{letter.pk}/download/"
    file = api.post(url, {"reason": "Incident"})
    assert (file.content, file["Content-Type"]) == (SECRET, "application/octet-stream")
    assert file["Content-Disposition"].startswith("attachment")
    whole = json.loads(api.post(url, {"reason": "Incident", "part": "record"}).content)
    assert (whole["key"], b64decode(whole["value"])) == (None, SECRET)
    assert "part" in errors(api.post(url, {"reason": "Incident", "part": "key"}))
    assert AuditEvent.objects.filter(action="dead-letter.downloaded").count() == 2


@pytest.mark.parametrize("verb", ["reveal", "download"])
def test_nothing_gets_past_the_masks_for_others_or_once_purged(world, verb):
    letter = failed(world.approved(), SECRET)
    url, asked = f"/api/v1/dead-letters/{letter.pk}/{verb}/", {"reason": "Curious"}
    for user in (world.outsider, world.auditor):
        assert world.api(user).post(url, asked).status_code == 403
        assert "swordfish" not in world.browser(user).post(url.removeprefix("/api/v1"), asked).text
    assert world.api(world.viewer).post(url, asked).status_code == 200
    DeadLetter.objects.update(state="discarded", purged_at=timezone.now(), sealed_record=None)
    assert world.api(world.viewer).post(url, asked).status_code == 409
    assert content(world, letter) is None


@pytest.mark.parametrize(("depth", "is_withheld"), [(90, False), (400, True), (5000, True)])
def test_a_deeply_nested_payload_is_withheld_and_its_page_opens(world, depth, is_withheld):
    letter = failed(world.approved(), b'{"a":' * depth + SECRET + b"}" * depth, "Bad swordfish")
    text = page(world, letter)
    assert ("The payload is withheld" in text, "swordfish" in text) == (is_withheld, False)


@pytest.mark.parametrize("way", ["reveal", "download"])
def test_a_card_number_in_the_reason_never_reaches_the_audit_log(world, way):
    letter, reason = failed(world.approved(), {}), "Is it 4111 1111 1111 1111?"
    url = f"/api/v1/dead-letters/{letter.pk}/{way}/"
    response = world.api(world.on_call).post(url, {"reason": reason})
    assert (response.status_code, "card number" in response.text) == (400, True)
    assert not AuditEvent.objects.filter(reason=reason).exists()
