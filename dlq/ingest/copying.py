"""Inserts dead letters with COPY, which PostgreSQL indexes while the next ones are being made."""

from collections.abc import Iterable
from operator import attrgetter

from django.db import connection

from dlq.models import DeadLetter

_FIELDS = [field for field in DeadLetter._meta.concrete_fields if not field.primary_key]
_COLUMNS = ", ".join(f'"{field.column}"' for field in _FIELDS)
_STATEMENT = f"COPY {DeadLetter._meta.db_table} ({_COLUMNS}) FROM STDIN (FORMAT binary)"
_row = attrgetter(*(field.attname for field in _FIELDS))


def copy_in(letters: Iterable[DeadLetter]) -> None:
    """The objects do not learn their ids."""
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(_STATEMENT) as copy,
    ):
        copy.set_types([str(field.db_type(connection)).partition("(")[0] for field in _FIELDS])
        for letter in letters:
            copy.write_row(_row(letter))
