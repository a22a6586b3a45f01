import base64
import json

import pytest

from tests.towpath.payloads.records import Raw, codec
from towpath.errors import Invalid, Undecodable

ATTRIBUTES = {"specversion": "1.0", "id": "e1", "source": "/shop", "type": "Paid"}


def structured(data=None, **attributes):
    event = ATTRIBUTES | attributes | ({} if "data_base64" in attributes else {"data": data})
    headers = [("content-type", b"Application/CloudEvents+JSON; charset=UTF-8")]
    return {"value": json.dumps(event).encode(), "headers": headers}


def in_base64(data, **attributes):
    return structured(
        data_base64=base64.b64encode(json.dumps(data).encode()).decode(), **attributes
    )


def binary(data=None, datacontenttype="application/json", **attributes):
    headers = [(f"ce_{name}", text.encode()) for name, text in (ATTRIBUTES | attributes).items()]
    value = None if data is None else json.dumps(data).encode()
    return {"value": value, "headers": [*headers, ("content-type", datacontenttype.encode())]}


@pytest.mark.parametrize("mode", [structured, in_base64, binary])
def test_each_mode_gives_the_same_facts_and_event(mode):
    written = mode({"v": 2}, sequence="007", datacontenttype="application/json")
    record = Raw(codec("cloudevents", "sequence", eventVersion="data.v"), **written)
    facts = record.facts
    assert (facts.source, facts.id, facts.type) == ("/shop", "e1", "Paid")
    assert (facts.version, facts.sequence, record.event(dict)) == (2, 7, {"v": 2})
    by_content = codec("cloudevents", eventType="datacontenttype")
    assert Raw(by_content, **written).facts.type == "application/json"


@pytest.mark.parametrize("mode", [structured, binary])
def test_an_event_with_no_data_is_no_tombstone(mode):
    record = Raw(codec("cloudevents"), **mode())
    assert not record.codec.is_tombstone(record)
    assert (record.event(), record.event(bytes)) == (None, b"")


def test_data_that_is_not_json_arrives_as_bytes():
    record = Raw(codec("cloudevents"), **structured("<a/>", datacontenttype="text/xml"))
    assert record.event(bytes) == b"<a/>"


@pytest.mark.parametrize(
    ("written", "error"),
    [
        (structured(id=""), Invalid),
        (binary({}, source=""), Invalid),
        ({"value": b"[]"}, Invalid),
        ({"value": b"<event/>"}, Undecodable),
    ],
)
def test_what_is_no_cloud_event_is_rejected(written, error):
    reader = codec("cloudevents")
    with pytest.raises(error):
        reader.facts(Raw(reader, **written))
