import csv
import io
import itertools
import json

import pytest

from controlplane.exports import download


def text_of(format, *values):
    response = download("rows", format, ["value"], ({"value": value} for value in values))
    return b"".join(response).decode("utf-8-sig")


def cells(*values):
    return [row[0] for row in csv.reader(io.StringIO(text_of("csv", *values), newline=""))][1:]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r\n =1", "\uff1d1"])
def test_a_formula_in_a_cell_stays_text(text):
    assert cells(text)[0].lstrip() == f"'{text.lstrip()}"
    assert json.loads(text_of("jsonl", text)) == {"value": text}


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_at(delimiter):
    text = 'a,=1;=2\t=3\n=4;"=5'
    response = download("rows", "csv", "abc", [{"a": 1, "b": text, "c": [text]}])
    rows = csv.reader(io.StringIO(b"".join(response).decode(), newline=""), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.startswith("=")]


def test_other_values_come_back_from_csv_as_they_were():
    assert cells('a,"b"\nü;1-1', -5, 2**63, None, True) == [
        *('a,"b"\nü;1-1', "-5", "9223372036854775808", "", "true")
    ]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_rows_are_read_only_as_they_are_sent(format):
    numbers = itertools.count()
    response = download("rows", format, ["n"], ({"n": n} for n in numbers))
    assert next(iter(response))
    assert next(numbers) < 20_000
