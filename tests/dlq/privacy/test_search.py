import pytest
from django.core.exceptions import ValidationError

from dlq.lists import slices_of
from dlq.models import DeadLetter
from dlq.privacy import search, terms
from tests.dlq.privacy.sight import failed, found


def test_what_happened_to_order_1234_is_one_search_across_consumers(world):
    one, other = world.approved(), world.approved()
    wanted = [
        failed(one, {"ref": "ord-1234"}, origin_topic="a"),
        failed(other, {"orderId": 1234}, origin_topic="a"),
        failed(one, {}, key=b"ORD1234", origin_topic="a"),
        failed(other, {}, "Order #1234 is unknown", origin_topic="a"),
        failed(one, {}, headers=[("ref", b"order/1234")], origin_topic="a"),
        failed(one, {"ref": "ORD-00001234"}, origin_topic="a"),
        failed(one, {"id": "1234"}, origin_topic="shop.orders"),
    ]
    failed(one, {"orderId": 12345}, origin_topic="a")
    failed(one, {"invoice": 1234}, origin_topic="a")
    assert found(world.viewer, "order 1234") == found(world.viewer, "order 001234") == wanted


def test_words_match_in_any_script_and_letter_case(world):
    letter = failed(world.approved(), {"city": "Köln\nStraße", "name": "東京"})
    assert [found(world.viewer, text) for text in ("KÖLN strasse", "東京")] == [[letter]] * 2
    assert [found(world.viewer, text) for text in ("Köln Bonn", "?!", "\x00")] == [[]] * 3
    with pytest.raises(ValidationError):
        found(world.viewer, "word " * 33)


def test_a_key_an_event_id_and_a_header_match_whole(world):
    consumer = world.approved()
    letter = failed(consumer, {"eventId": "e-1"}, key=b"k-1", headers=[("Tenant", b"a=1")])
    failed(consumer, {"eventId": "1-e"}, key=b"1-k", headers=[("other", b"a=1")])
    asked = [(search.by_key, "k-1"), (search.by_event_id, "e-1")]
    asked += [(search.by_header, "tenant"), (search.by_header, "tenant=a=1")]
    for by, value in asked:
        assert (found(world.viewer, value, by), found(world.outsider, value, by)) == ([letter], [])
    assert found(world.viewer, "tenant=a", search.by_header) == []


def test_a_search_for_the_value_of_a_masked_field_reveals_nothing(world):
    consumer, email = world.approved(mask=["email"]), "jane@example.org"
    payload, headers = {"email": email, "eventId": email}, [("to", email.encode())]
    masked = failed(consumer, payload, f"No {email}", email.encode(), headers)
    for by in (search.by_text, search.by_key, search.by_event_id):
        assert found(world.admin, email, by) == []
    assert found(world.admin, "jane") == found(world.admin, f"to={email}", search.by_header) == []

    plain, twin = (failed(consumer, {}, key=email.encode()) for _ in range(2))
    assert list(search.with_same_key(world.admin, plain)) == [twin]
    assert list(search.with_same_key(world.admin, masked)) == []
    by_key, _ = slices_of(world.admin, DeadLetter.objects.all(), "key")
    assert [(each["value"], each["count"]) for each in by_key] == [(email, 2)]
    assert list(search.with_same_key(world.outsider, plain)) == []


def test_the_terms_of_one_dead_letter_are_bounded(world):
    letter = failed(world.approved(), {"ids": list(range(50_000))}, "Too many")
    assert len(letter.terms) < terms.MAX_WORDS + 10
    assert found(world.viewer, "too many") == [letter]
