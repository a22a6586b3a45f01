"""Moves every sealed value under the first key. It keeps no state: what is left to do is what
still names another key, so a run that was cut short is simply run again."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.apps import apps
from django.db import connection, models, transaction

from controlplane import encryption
from controlplane.audit import chain
from controlplane.encryption import HEADER_BYTES, LABEL_BYTES, MARK
from controlplane.keys.models import SearchKey

BATCH = 1000


class Column(NamedTuple):
    table: str
    key: str
    name: str

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"

    def run(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        table, key, column = map(connection.ops.quote_name, self)
        with connection.cursor() as cursor:
            cursor.execute(sql.format(table=table, key=key, column=column), parameters)
            return list(cursor.fetchall())


def columns() -> list[Column]:
    """Every binary column of every model, so none has to be declared: a sealed value is known by
    its first bytes. The search key comes last."""
    return [
        Column(model._meta.db_table, str(model._meta.pk.column), str(field.column))
        for model in sorted(apps.get_models(), key=lambda model: model is SearchKey)
        for field in model._meta.local_concrete_fields
        if isinstance(field, models.BinaryField)
    ]


def census(among: list[Column] | None = None) -> Counter[str]:
    """How many values are sealed under each key, by its id."""
    counts: Counter[str] = Counter()
    for column in columns() if among is None else among:
        for label, count in column.run(
            "select substr({column}, 1, %s), count(*) from {table} "
            "where substr({column}, 1, %s) = %s group by 1",
            *(LABEL_BYTES, len(MARK), MARK),
        ):
            counts[encryption.key_id(label)] += count
    return counts


def rotate() -> Iterator[tuple[Column, int]]:
    """Yields each column that had values to move, and how many it moved."""
    *others, last = columns()
    current, total = encryption.keys()[0], 0
    for column in [*others, last]:
        if column is last and census(others).keys() - {current.id}:
            break
        if moved := _move(column):
            total += moved
            yield column, moved
    if total:
        details = {"key": current.id, "values": total}
        with transaction.atomic():
            chain.append(None, "encryption.rotated", SearchKey(pk=1), details=details)


def _move(column: Column) -> int:
    moved, after = 0, None
    while True:
        with transaction.atomic():
            # Never waiting for a row, it cannot deadlock with the work that goes on meanwhile.
            rows = column.run(
                "select {key}, substr({column}, 1, %s) from {table} "
                "where substr({column}, 1, %s) = any(%s) "
                + ("" if after is None else "and {key} > %s ")
                + "order by {key} limit %s for no key update skip locked",
                *(HEADER_BYTES, LABEL_BYTES, [key.label for key in encryption.keys()[1:]]),
                *([] if after is None else [after]),
                BATCH,
            )
            if not rows:
                return moved
            column.run(
                "update {table} set {column} = fresh.header || substr({column}, %s) "
                "from unnest(%s, %s::bytea[]) as fresh (row_key, header) "
                "where {key} = fresh.row_key returning 1",
                HEADER_BYTES + 1,
                [key for key, _ in rows],
                [encryption.rewrap(header) for _, header in rows],
            )
        moved, after = moved + len(rows), rows[-1][0]
