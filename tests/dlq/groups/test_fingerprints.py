from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dlq.groups.fingerprints import signature, template
from dlq.privacy.values import MASK

VARYING = st.one_of(
    st.integers().map(str),
    st.floats(allow_nan=False, allow_infinity=False).map(str),
    st.uuids().map(str),
    st.datetimes().map(str),
    st.datetimes().map(lambda moment: f"{moment:%A, %d %B %Y %I:%M %p} GMT"),
    st.ip_addresses(v=4).map(str),
    st.integers(2**28, 2**32 - 1).map(lambda number: f"com.shop.Order@{number:x}"),
    st.integers(2**28, 2**32 - 1).map(lambda number: f"{number:x}"),
    st.text(st.characters(categories=["L", "Zs"])).map(lambda text: f"'{text}'"),
    st.sampled_from([MASK, f"order-{MASK}", "cus_NffrFeUfNVxHib", "https://shop.test/a/b"]),
)


@given(VARYING, VARYING)
def test_what_varies_leaves_a_gap(one, other):
    assert template(f"No order {one} for {other}.") == "No order * for *."


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("'amount'", "'amount'"),
        ("'order-17'", "'*'"),
        ("Can't pay 'O'Brien' today", "Can't pay * today"),
        ("'Order' object has no attribute 'total'", "'Order' object has no attribute 'total'"),
        ('null in column "total"\n Failing row contains (Ann, (x)).', None),
        ("Bad User(id=4, name=Ann Lee) state=gone", "Bad User(id=*, name=*) state=*"),
        ("Quote q-fbeadcfa expired", "Quote * expired"),
        ('Cannot map {"a": {"b": "}"}, "c": "Ann"} to Order', "Cannot map * to Order"),
        ("Unknown ids 1, 2, 3", "Unknown ids *"),
    ],
)
def test_names_in_the_code_stay_and_data_goes(message, expected):
    assert template(message) == (expected or 'null in column "total" Failing row contains *.')


@given(st.text(st.characters(), max_size=300), st.integers(1, 50))
def test_any_message_gives_a_short_template_that_a_column_holds(text, times):
    found = template(text * times)
    assert len(found) <= 200
    assert b"\x00" not in found.encode()
    assert not any(character.isdecimal() for character in found)


def test_a_deploy_that_moves_lines_and_wrappers_keeps_the_signature():
    trace = (
        "{}: Failed\n\tat java.Thread.run()\nCaused by: a.Root: No 1\n\tat a.B.lambda$c${}(B:{})"
    )
    before = signature("a.Old", "Failed", trace.format("a.Old", 0, 10))
    assert before == signature("a.New", "Other", trace.format("a.New", 1, 99))
    assert before == ("a.Root", "a.B.c", "No *")


def test_a_new_version_has_new_fingerprints():
    found = signature("KeyError", "'amount'", "")
    before = found.fingerprint()
    with patch("dlq.groups.fingerprints.VERSION", 0):
        assert found.fingerprint() != before
