"""Dead letters in bulk: a few of each consumer's are ingested, and SQL multiplies them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Any

from django.db import connection, transaction

from benchmarks.row import expect
from consumers.models import Consumer
from dlq.models import DeadLetter
from dlq.records import Record
from tests.dlq.letters import stamp, store_all

_TABLE = DeadLetter._meta.db_table
_ERRORS = ("KeyError", "TimeoutError", "ValueError")
_BUSIEST_SHARE = 0.3


def ingest(busiest: Consumer, others: list[Consumer]) -> tuple[list[int], list[int]]:
    """All have the word `timeless`, the older half `bygone`, and the oldest one `needle`."""
    DeadLetter.objects.update(topic_id="scene")  # `store_all` counts its offsets from 0 again.
    store_all(busiest, [_record(0, "needle")])
    return _ingest(busiest, others, "bygone"), _ingest(busiest, others, "recent")


def multiply(old: list[int], new: list[int], total: int) -> None:
    missing = max(0, total - DeadLetter.objects.count())
    with transaction.atomic(), connection.cursor() as cursor, _unindexed(cursor):
        _multiply(cursor, old, range(missing // 2), missing)
        _multiply(cursor, new, range(missing // 2, missing), missing)
    expect("enough dead letters", DeadLetter.objects.count() >= total, True)
    connection.close()


def _ingest(busiest: Consumer, others: list[Consumer], word: str) -> list[int]:
    """Half of the others fail in each era."""
    last, share = DeadLetter.objects.latest("pk").pk, others[word == "recent" :: 2]
    for number, consumer in enumerate(share):
        store_all(consumer, [_record(3 * number + n, word) for n in range(3)])
    own = round(3 * len(share) * _BUSIEST_SHARE / (1 - _BUSIEST_SHARE))
    store_all(busiest, [_record(n, word) for n in range(own)])
    ids = list(DeadLetter.objects.filter(pk__gt=last).values_list("pk", flat=True))
    Random(0).shuffle(ids)
    return ids


def _record(number: int, word: str) -> Record:
    order = {"eventType": f"Order{number % 4}", "orderId": f"ord-{number}", "note": word}
    failure = {"error_class": _ERRORS[number % 3], "error_message": "A timeless fault"}
    headers = stamp(origin_partition=number % 12, **failure)
    return Record(f"cus-{number}".encode(), json.dumps(order).encode(), headers)


def _multiply(cursor: Any, ids: list[int], numbers: range, last: int) -> None:
    """They are spread over 30 days, and one in four is still open."""
    is_open = "n / cardinality(%(ids)s::bigint[]) %% 4 = 0"
    cells = {f.column: f'model."{f.column}"' for f in DeadLetter._meta.concrete_fields} | {
        "offset": "n + 1000000",
        "origin_offset": "n",
        "failed_at": "now() - interval '30 days' * (1 - n::float / %(last)s)",
        "state": f"case when {is_open} then 'open' else 'resolved' end",
        "closed_at": f"case when not {is_open} then now() end",
    }
    del cells["id"]
    cursor.execute(
        f"""
        insert into {_TABLE} ({", ".join(f'"{name}"' for name in cells)})
        with model as materialized (
            select letter.*, turn - 1 as turn
            from unnest(%(ids)s::bigint[]) with ordinality as chosen (id, turn)
            join {_TABLE} as letter using (id)
        )
        select {", ".join(cells.values())}
        from generate_series(%(start)s::bigint, %(stop)s - 1) as n
        join model on turn = n %% {len(ids) or 1} order by n
        """,
        {"ids": ids, "start": numbers.start, "stop": numbers.stop, "last": last},
    )


@contextmanager
def _unindexed(cursor: Any) -> Iterator[None]:
    """Indexes are quicker to build afterwards. The counting triggers need those by group."""
    cursor.execute("set local maintenance_work_mem = '512MB'; set local work_mem = '256MB'")
    cursor.execute(
        """
        select format('drop index %%I', indexname), indexdef from pg_indexes
        where tablename = %(table)s and indexdef !~ 'UNIQUE|group_id, failed_at'
        union all
        select
            format('alter table %%s drop constraint %%I', conrelid::regclass, conname),
            format('alter table %%s add constraint %%I ', conrelid::regclass, conname)
                || pg_get_constraintdef(oid)
        from pg_constraint where conrelid = %(table)s::regclass and contype in ('f', 'u')
        """,
        {"table": _TABLE},
    )
    pairs = cursor.fetchall()
    for drop, _ in pairs:
        cursor.execute(drop)
    yield
    for _, make in pairs:
        cursor.execute(make)
