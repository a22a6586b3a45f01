"""Rows as a download that is written while it is sent."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from io import StringIO
from typing import Any

import msgspec
from django.db import models
from django.http import StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

Row = Mapping[str, Any]

_CHUNK_BYTES = 64 * 1024
_BEFORE_A_FORMULA = re.compile(r'(?:^\s*|[;\t\r\n]"*)(?=[=+@\uff1d\uff0b\uff0d\uff20-])')
"""Where a spreadsheet splits at semicolons or tabs, our quotes do not hold a text together. In East
Asian locales it also reads the full-width signs."""


class Format(models.TextChoices):
    JSON_LINES = "jsonl", "JSON Lines"
    CSV = "csv", "CSV"


def download(
    name: str, format: str, columns: Sequence[str], rows: Iterable[Row]
) -> StreamingHttpResponse:
    return stream(name, format, (_csv if format == Format.CSV else _json_lines)(columns, rows))


def stream(name: str, format: str, lines: Iterable[bytes]) -> StreamingHttpResponse:
    content_type = "text/csv; charset=utf-8" if format == Format.CSV else "application/x-ndjson"
    filename = f"{name}-{timezone.now():%Y%m%dT%H%M%SZ}.{format}"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(_chunks(lines), content_type=content_type, headers=headers)


def _json_lines(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[bytes]:
    for row in rows:
        yield msgspec.json.encode({column: row.get(column) for column in columns}) + b"\n"


def _csv(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[bytes]:
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    yield _csv_line(columns).encode("utf-8-sig")
    for row in rows:
        yield _csv_line(row.get(column) for column in columns).encode()


def _csv_line(values: Iterable[Any]) -> str:
    csv.writer(line := StringIO()).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: Any) -> Any:
    match value:
        case str():
            text = value.replace("\x00", "\N{SYMBOL FOR NULL}")
            return _BEFORE_A_FORMULA.sub(r"\g<0>'", text)
        case datetime():
            return value.isoformat()
        case bool() | list() | dict():
            return _cell(msgspec.json.encode(value).decode())
    return value


def _chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
