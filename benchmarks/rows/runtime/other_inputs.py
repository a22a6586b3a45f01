"""Towpath alone, on inputs that it was not tuned to. A row's first line is its yardstick."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from benchmarks.bench import Bench
from benchmarks.row import RATE, Contenders, expect, row
from benchmarks.rows.runtime.accounts import INBOX, empty_accounts
from benchmarks.rows.runtime.managed import BY_KEY, Towpath
from benchmarks.rows.runtime.runs import consume, rate, tallied_rate
from benchmarks.rows.runtime.topics import AMOUNTS, AVRO_SCHEMA, Load
from tests.support.schema_registry import SchemaRegistry


@row("Cheap handler, other inputs", RATE, tiny=2_000, full=500_000, most_repeats=1)
def inputs(bench: Bench, size: int) -> Iterator[Contenders]:
    plain, by_key = Towpath("each"), Towpath("each", {**BY_KEY, "concurrency": 8})
    with closing(SchemaRegistry()) as registry:
        avro = Towpath(
            "each", {"payload": {"format": "avro"}}, env={"SCHEMA_REGISTRY_URL": registry.url}
        )
        cases = {
            "the usual records": (plain, Load(size)),
            "10 KB payloads": (plain, Load(size // 10, record_bytes=10_000)),
            "Avro payloads": (avro, Load(size // 4, avro_prefix=registry.add(AVRO_SCHEMA))),
            "1 partition": (plain, Load(size, partitions=1)),
            "200 partitions": (plain, Load(size, partitions=200)),
            "keys in order": (by_key, Load(size)),
            "keys in order, one hot key": (by_key, Load(size, keys=1)),
        }
        yield {name: partial(rate, bench, *case) for name, case in cases.items()}


@row("Inbox and one upsert, other designs", RATE, tiny=2_000, full=30_000, most_repeats=1)
def designs(bench: Bench, size: int) -> Iterator[Contenders]:
    accounts = bench.shared(empty_accounts)
    plain = Towpath("upsert", {**INBOX, "concurrency": 2}, env=accounts.for_towpath())
    ordering = {"key": "accountId", "sequenceField": "sequence"}
    numbered = replace(plain, definition={**plain.definition, "ordering": ordering})
    orm = replace(plain, module="with_towpath_orm")
    yield {
        "the usual design": partial(accounts.rate, plain, Load(size)),
        "a sequence field": partial(accounts.rate, numbered, Load(size)),
        "Django's ORM": partial(accounts.rate, orm, Load(size // 4, keys=size // 40)),
    }


@row("Cheap handler that rejects records", RATE, tiny=2_000, full=200_000, most_repeats=1)
def failures(bench: Bench, size: int) -> Iterator[Contenders]:
    percent, load = 5, Load(size)

    def reject_some() -> float:
        run = consume(bench, Towpath("reject_some", orders={"percent": percent}), load)
        rejected = sum(number % AMOUNTS < percent for number in range(size))
        expect("Dead letters", len(bench.kafka.read(f"{run.group}.dlt")), rejected)
        return tallied_rate(run, load)

    yield {f"{percent}% dead-lettered": reject_some}
