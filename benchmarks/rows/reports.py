"""What a fleet's reports cost. The size is the number of instances, each of its own consumer."""

from collections.abc import Iterator
from itertools import count

import msgspec

from benchmarks.bench import Bench
from benchmarks.estate import estate, fleet
from benchmarks.estate.usage import cpu_seconds
from benchmarks.row import CORES, Contenders, Limit, expect, row
from controlplane.stack.product import direct_session
from towpath.wire.report import PATH

_NAME = "web, PostgreSQL and Valkey"


@row(
    "1,000 instances report every five seconds",
    CORES,
    tiny=2,
    full=1000,
    targets=[Limit(_NAME, 0.5)],
)
def reports(bench: Bench, size: int) -> Iterator[Contenders]:
    company, sequences = bench.shared(estate, size, 0), count(2)
    with company.serving() as web, direct_session() as session:
        pids = [web.pid, bench.postgres.process.pid, bench.valkey.process.pid]

        def one_round() -> float:
            sequence, before = next(sequences), sum(map(cpu_seconds, pids))
            for number, secret in enumerate(company.facts["reporters"]):
                # A connection does not outlast the five seconds between an instance's reports.
                headers = {"Authorization": f"Bearer {secret}", "Connection": "close"}
                body = msgspec.json.encode(fleet.report_of(number, sequence))
                session.post(company.product.url + PATH, body, headers=headers).raise_for_status()
            seconds = sum(map(cpu_seconds, pids)) - before
            counted = company.ask(
                "select sum(records_processed) from consumers_activity where consumer_id in"
                " (select id from consumers_consumer where name like 'fleet-%')"
            )
            expect("records counted", counted, size * (sequence - 1) * fleet.RECORDS_A_REPORT)
            return seconds / fleet.REPORT_SECONDS

        one_round()  # Each thread connects to the database, and each token's first use is noted.
        yield {_NAME: one_round}
