import json
from decimal import Decimal

import pytest

from tests.towpath.payloads.records import ORDER_JSON, Raw, codec
from towpath.errors import Invalid, Undecodable

DRAFTS = ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"]


def record(registry, schema, text, **options):
    return Raw(codec("json-schema"), registry.add(schema, "JSON", **options) + text.encode())


def test_a_payload_that_breaks_its_schema_is_invalid_and_is_not_quoted(registry):
    with pytest.raises(Invalid, match=r"\$\.cents") as raised:
        record(registry, ORDER_JSON, '{"cents": "4111 1111"}').event()
    assert "4111" not in str(raised.value)


@pytest.mark.parametrize("text", ['{"cents": ', "[" * 100_000], ids=["cut off", "deep"])
def test_what_is_not_json_is_undecodable(registry, text):
    with pytest.raises(Undecodable):
        record(registry, ORDER_JSON, text).event()


@pytest.mark.parametrize("draft", DRAFTS)
def test_references_come_from_the_registry(registry, draft):
    registry.add({"$schema": draft, "minimum": 0}, "JSON", subject="money")
    references = [{"name": "money.json", "subject": "money", "version": 1}]
    schema = {"$schema": draft, "items": {"$ref": "money.json"}}
    assert record(registry, schema, "[1]", references=references).event() == [1]
    with pytest.raises(Invalid, match="minimum"):
        record(registry, schema, "[-1]", references=references).event()


def test_a_reference_to_a_url_is_never_fetched(registry):
    with pytest.raises(Undecodable, match="Unresolvable"):
        record(registry, {"$ref": f"{registry.url}/schemas/types"}, "1").event()
    assert registry.requests == ["/schemas/ids/1"]


def test_prices_are_checked_and_decoded_exactly(registry):
    schema = {"items": {"multipleOf": 0.01}}
    assert list(map(str, record(registry, schema, "[19.99, 1.10]").event(list[Decimal]))) == [
        "19.99",
        "1.10",
    ]
    with pytest.raises(Invalid):
        record(registry, schema, "[19.995]").event()


def test_many_items_are_checked_for_duplicates_without_comparing_every_pair(registry):
    items = [{"n": n} for n in range(50_000)] + [{"n": True}, {"n": "1"}]
    assert record(registry, {"uniqueItems": True}, json.dumps(items)).event() == items
    with pytest.raises(Invalid):
        record(registry, {"uniqueItems": True}, json.dumps([*items, {"n": 1.0}])).event()


@pytest.mark.parametrize("draft", DRAFTS)
def test_a_payload_cannot_make_the_check_exponential(registry, draft):
    branches = [{"items": {"$ref": "#"}, "minItems": n} for n in (2, 1)]
    schema = {"$schema": draft, "anyOf": [*branches, {"maxItems": 0}]}
    assert record(registry, schema, "[[[]]]").event() == [[[]]]
    with pytest.raises(Undecodable, match="too many steps"):
        record(registry, schema, "[" * 60 + "]" * 60).event()
