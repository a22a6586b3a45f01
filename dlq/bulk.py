"""Writes dead letters by the thousand. The ORM would build an expression for every cell."""

import struct
from collections.abc import Iterable, Sequence
from operator import attrgetter

from django.db import connection
from django.db.models.base import ModelState

from dlq.models import DeadLetter

_TABLE = DeadLetter._meta.db_table
_FIELDS = {field.attname: field for field in DeadLetter._meta.concrete_fields}
_DEFAULTS = {name: field.get_default() for name, field in _FIELDS.items()}
_PLAIN = [name for name in _FIELDS if name not in ("id", "terms")]
_BIGINT_OID, _BIGINT_BYTES = 20, 8

_plain_cells = attrgetter(*_PLAIN)


def unsaved(**columns: object) -> DeadLetter:
    """As `DeadLetter(**columns)`, which works out every default anew."""
    letter = DeadLetter.__new__(DeadLetter)
    vars(letter).update(_DEFAULTS, _state=ModelState(), **columns)
    return letter


def insert(letters: Iterable[DeadLetter]) -> None:
    """PostgreSQL indexes the first while the next are being made. They do not learn their ids."""
    columns = ", ".join(f'"{name}"' for name in _PLAIN)
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {_TABLE} ({columns}, terms) FROM STDIN (FORMAT binary)") as copy,
    ):
        # Binary data names no type, so the terms can be handed over ready-made.
        copy.set_types([*map(_type_of, _PLAIN), "bytea"])
        for letter in letters:
            copy.write_row((*_plain_cells(letter), _bigints(letter.terms or [])))


def save(letters: Sequence[DeadLetter], columns: Sequence[str]) -> None:
    """Updates those columns, in one statement."""
    names = ["id", *columns]
    kinds, arrays = zip(*(_cells(letters, name) for name in names), strict=True)
    statement = f"""
        UPDATE {_TABLE} AS letter
        SET {", ".join(f"{name} = given.{name}::{_type_of(name)}" for name in columns)}
        FROM unnest({", ".join(f"%s::{kind}[]" for kind in kinds)}) AS given ({", ".join(names)})
        WHERE letter.id = given.id
    """
    with connection.cursor() as cursor:
        cursor.execute(statement, arrays)


def _cells(letters: Sequence[DeadLetter], column: str) -> tuple[str, list[object]]:
    """The type that a column's values travel as, and the values."""
    kind, cells = _type_of(column), [getattr(letter, column) for letter in letters]
    if kind == "bigint[]":  # `unnest` would flatten an array of arrays.
        return "text", [f"{{{','.join(map(str, cell))}}}" for cell in cells]
    return kind, list(map(str, cells)) if kind == "varchar" else cells


def _type_of(column: str) -> str:
    return str(_FIELDS[column].db_type(connection)).partition("(")[0]


def _bigints(numbers: list[int]) -> bytes:
    """A `bigint[]` in PostgreSQL's binary form. psycopg would make a call for each element."""
    length = len(numbers)
    cells = [_BIGINT_BYTES] * (2 * length)
    cells[1::2] = numbers
    # One dimension, no nulls, the elements' type, their number, and the first index.
    return struct.pack(f"!5i{'iq' * length}", 1, 0, _BIGINT_OID, length, 1, *cells)
