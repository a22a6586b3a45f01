"""What the registry's formats share: schema ids, handlers' types, settings and outages."""

import dataclasses
import ipaddress
import random
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import pydantic
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.schema_registry import NO_PATH, SchemaRegistry
from tests.towpath.payloads.records import ORDER_AVRO, REGISTRY_FORMATS, Raw, codec, order
from towpath.errors import Invalid, Reject, SetupError, Unavailable, Undecodable
from towpath.payloads.registry import Client, Registry, reading

each_format = pytest.mark.parametrize("format", REGISTRY_FORMATS)


class AsStruct(msgspec.Struct):
    cents: int


@dataclasses.dataclass
class AsDataclass:
    cents: int


class AsModel(pydantic.BaseModel):
    cents: int


@each_format
@pytest.mark.parametrize("in_header", [False, True])
def test_a_record_decodes_into_each_kind_of_type(registry, format, in_header):
    written = order(registry, format, cents=2**63 - 1, in_header=in_header)
    assert bool(written["headers"]) == in_header
    record = Raw(codec(format), **written)
    assert (record.facts.id, record.facts.type) == ("e1", "shop.Order")
    for kind in (AsStruct, AsDataclass, AsModel):
        assert record.event(kind) == kind(cents=2**63 - 1)
    assert record.event(dict)["cents"] == 2**63 - 1
    assert record.event(bytes) == written["value"]
    with pytest.raises(Invalid):
        record.event(list[int])


@each_format
def test_plain_data_needs_no_definition(registry, format):
    decoded = Registry(Client(registry.url)).read(order(registry, format)["value"])
    assert (decoded.name, decoded.plain()["cents"]) == ("shop.Order", 250)


@each_format
def test_facts_and_event_take_one_decoding_and_a_retry_gets_a_fresh_event(
    registry, format, monkeypatch
):
    reads, read = [], Registry.read
    monkeypatch.setattr(Registry, "read", lambda *given: reads.append(1) or read(*given))
    record = Raw(codec(format), **order(registry, format))
    record.event().clear()
    assert (record.facts.id, len(reads)) == ("e1", 1)
    assert record.event()["cents"] == 250


@each_format
def test_damaged_bytes_are_read_or_rejected_and_nothing_else(registry, format):
    good, reader, dice = order(registry, format)["value"], codec(format), random.Random(4)
    rejected = 0
    for _ in range(2000):
        value = bytearray(good)
        at = dice.randrange(5, len(value))
        value[at : at + dice.randrange(3)] = dice.randbytes(dice.randrange(12))
        try:
            Raw(reader, bytes(value)).event(AsStruct)
        except Reject:
            rejected += 1
    assert rejected > 1000


@pytest.mark.parametrize("value", [b"", b"\0\0\0", b'{"a": 1}', b"\1short", b"\0\xff\xff\xff\xff."])
def test_a_value_with_no_schema_id_is_undecodable_without_asking(registry, value):
    with pytest.raises(Undecodable, match="no schema id"):
        Raw(codec("avro"), value).event()
    assert registry.requests == []


def test_a_schema_of_another_format_is_undecodable(registry):
    with pytest.raises(Undecodable, match="is protobuf, not avro"):
        Raw(codec("avro"), **order(registry, "protobuf")).event()


@pytest.mark.parametrize("value", [b"\0\0\0\0\x09", b"\1" + bytes(16)])
@pytest.mark.parametrize("has_guids", [True, False])
def test_an_unknown_id_is_undecodable_but_at_a_wrong_address_an_outage(registry, value, has_guids):
    registry.has_guids = has_guids
    with pytest.raises(Undecodable, match="has no"):
        Registry(Client(registry.url)).read(value)
    with pytest.raises(Unavailable, match="SCHEMA_REGISTRY_URL"):
        Registry(Client(f"{registry.url}/wrong")).read(value)


def test_an_unknown_id_is_asked_for_again_only_after_a_while(registry):
    now = 0
    reader, value = Registry(Client(registry.url), lambda: now), b"\0\0\0\0\1\2"
    for _ in range(3):
        with pytest.raises(Undecodable):
            reader.read(value)
    assert len(registry.requests) == 1
    registry.add("long")
    now = 60
    assert reader.read(value).plain() == 1


def test_a_flood_of_unknown_ids_is_not_hoarded_and_evicts_no_schema(registry, monkeypatch):
    monkeypatch.setattr(reading, "REMEMBERED_REFUSALS", 10)
    reader, good = Registry(Client(registry.url)), order(registry, "avro")["value"]
    reader.read(good)
    for number in range(100, 150):
        with pytest.raises(Undecodable):
            reader.read(b"\0" + number.to_bytes(4))
    assert len(reader._refusals) <= 10
    registry.failure = "drop"
    assert reader.read(good).name == "shop.Order"


@pytest.mark.parametrize(
    "failure",
    [
        *((status, {"error_code": status * 100 + 1}) for status in (401, 403, 429, 500, 503)),
        (502, b"<html>Bad Gateway</html>"),
        (200, b"<html>Sign in</html>"),
        (200, {}),
        (302, b""),
        (404, b"<html>Not Found</html>"),
        NO_PATH,
        "drop",
        "hang",
    ],
    ids=str,
)
def test_a_registry_that_fails_is_unavailable_until_it_is_back(registry, failure):
    now, value = 0, order(registry, "avro")["value"]
    reader = Registry(Client(registry.url, timeout=1), lambda: now)
    registry.failure = failure
    for _ in range(3):
        with pytest.raises(Unavailable):
            reader.read(value)
    assert len(registry.requests) == 1
    registry.failure, now = None, 1
    assert reader.read(value).name == "shop.Order"


def test_a_registry_that_refuses_connections_is_unavailable(registry):
    registry.close()
    with pytest.raises(Unavailable):
        Raw(codec("avro"), b"\0\0\0\0\1").event()


def test_threads_share_one_fetch(registry):
    prefix, reader = registry.add("long"), codec("avro")
    with ThreadPoolExecutor(8) as pool:
        events = pool.map(lambda n: Raw(reader, prefix + bytes([2 * n])).event(), range(60))
    assert list(events) == list(range(60))
    assert registry.requests == ["/schemas/ids/1"]


def test_credentials_and_a_private_authority_come_from_the_environment(tmp_path):
    pem = tmp_path / "registry.pem"
    pem.write_bytes(self_signed())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with closing(SchemaRegistry(tls)) as registry:
        registry.credentials = "reader:s3:cret"
        value = registry.add(ORDER_AVRO) + b"\2a\2"

        def read(**changes):
            given = {"URL": f"{registry.url}/\n", "USERNAME": "reader", "PASSWORD": "s3:cret"}
            given |= {"CA_LOCATION": str(pem), **changes}
            client = Client.from_environment({f"SCHEMA_REGISTRY_{k}": v for k, v in given.items()})
            return Registry(client).read(value).plain()

        assert read() == {"eventId": "a", "cents": 1}
        with pytest.raises(Unavailable, match="SCHEMA_REGISTRY_PASSWORD"):
            read(PASSWORD="stale")
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            read(CA_LOCATION="")


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=registry")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day, pem = timedelta(days=1), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        *(
            ({"URL": url}, "Set SCHEMA_REGISTRY_URL")
            for url in ("", "registry:8081", "http://", "http://r:port", "mock://r", "http://[")
        ),
        ({"URL": "https://reader:s3cret@registry"}, "no credentials"),
        ({"USERNAME": "reader"}, "Set both"),
        ({"CA_LOCATION": "no-such.pem"}, "SCHEMA_REGISTRY_CA_LOCATION"),
        ({"CA_LOCATION": __file__}, "SCHEMA_REGISTRY_CA_LOCATION"),
    ],
)
def test_a_wrong_setting_says_the_fix(registry, monkeypatch, settings, fix):
    for name, value in settings.items():
        monkeypatch.setenv(f"SCHEMA_REGISTRY_{name}", value)
    with pytest.raises(SetupError, match=fix) as raised:
        codec("avro")
    assert "s3cret" not in str(raised.value)
