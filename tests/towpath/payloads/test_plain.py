import dataclasses
import traceback

import msgspec
import pydantic
import pytest

from tests.towpath.payloads.records import Raw, codec
from towpath.errors import Invalid, SetupError, Undecodable


class AsStruct(msgspec.Struct):
    id: int


@dataclasses.dataclass
class AsDataclass:
    id: int


class AsModel(pydantic.BaseModel):
    id: int


TYPES = [AsStruct, AsDataclass, AsModel]
DEEP = b'{"id": 1, "x": ' + b"[" * 200_000 + b"]" * 200_000 + b"}"


@pytest.mark.parametrize("kind", [*TYPES, dict])
@pytest.mark.parametrize("number", [2**53 + 1, 2**64 - 1, -(2**63)])
def test_json_decodes_into_the_type_and_64_bit_ids_stay_whole(kind, number):
    record = Raw(codec("json", eventId="id"), b'{"id": %d}' % number)
    assert (record.event(kind), record.facts.id) == (kind(id=number), str(number))


@pytest.mark.parametrize("kind", [*TYPES, dict])
@pytest.mark.parametrize(
    "value",
    [b"", b"<id/>", b'{"id": "x", "cut', b"[1, ", b'{"id": 1}}', DEEP],
    ids=lambda v: v[:16],
)
def test_what_is_not_json_is_undecodable(kind, value):
    with pytest.raises(Undecodable):
        Raw(codec("json"), value).event(kind)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("value", [b"{}", b"null", b'["4111"]', b'{"id": "4111 1111"}'])
def test_json_that_does_not_fit_is_invalid_and_is_not_quoted(kind, value):
    with pytest.raises(Invalid) as raised:
        Raw(codec("json"), value).event(kind)
    assert "4111" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("value", [b"[]", b"7", b"null", b'{"meta": 1}', b'{"meta": {"id": {}}}'])
def test_a_path_that_leads_nowhere_gives_no_fact(value):
    assert Raw(codec("json", eventId="meta.id"), value).facts.id is None


@pytest.mark.parametrize("version", [b'"two"', b"1.5", b"-1", b"true", b"1e30", b"9" * 19])
def test_a_version_that_is_no_whole_number_is_invalid(version):
    reader = codec("json", eventVersion="v")
    with pytest.raises(Invalid, match="version"):
        reader.facts(Raw(reader, b'{"v": %s}' % version))


@pytest.mark.parametrize("version", [b"2", b"2.0", b'"2"', b'"002"'])
def test_a_version_may_be_text_or_padded(version):
    assert Raw(codec("json", eventVersion="v"), b'{"v": %s}' % version).facts.version == 2


def test_what_cannot_work_fails_at_the_start():
    with pytest.raises(SetupError, match="as bytes"):
        codec("bytes").decoder(dict)
    with pytest.raises(SetupError, match="ordinary class"):
        codec("json").decoder(Raw)
