import pytest

from dlq.originals import differences
from dlq.records import Record
from tests.dlq.originals import spring


def compare(copy, original):
    found = differences(Record(b"k", copy, spring()), Record(b"k", original, []))
    return [(each.path, each.change) for each in found]


@pytest.mark.parametrize(
    ("copy", "original", "expected"),
    [
        (b"{", b"{", []),
        (b'{"b":1,"a":2.50}', b'{"a": 2.5, "b": 1}', [("", "reformatted")]),
        (b'{"a":[{"b":1}]}', b'{"a":[{"b":1,"c":null}]}', [("a[0].c", "dropped")]),
        (b'{"a":true,"b":null}', b'{"a":1}', [("a", "changed"), ("b", "added")]),
        (b'{"a":0.1}', b'{"a":0.10000000000000000001}', [("a", "changed")]),
        (b'"/w=="', b"\xff", [("", "changed")]),
        (None, b"", [("", "dropped")]),
        pytest.param(b"[" * 10**5, b"[]", [("", "changed")], id="deep"),
        (b"1e9999999999999999999999", b"1", [("", "changed")]),
    ],
)
def test_a_difference_names_its_place(copy, original, expected):
    assert compare(copy, original) == expected


def test_keys_and_headers_are_compared_too():
    copy = Record(b"2", b"", [("a", b"1"), ("c", None)])
    original = Record(b"o-1", b"", [("a", b"1"), ("a", b"2"), ("b", None)])
    assert [str(each) for each in differences(copy, original)] == [
        "The key differs in the copy.",
        "The header a differs in the copy.",
        "The header b is missing from the copy.",
        "The header c is only in the copy.",
    ]


def test_the_list_is_bounded():
    assert len(compare(b"[%b1]" % (b"1," * 9999), b"[%b2]" % (b"2," * 9999))) == 100
