"""Peak memory at ten times the records. The size is the larger number of records."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.bench import Bench
from benchmarks.estate import estate_of
from benchmarks.row import MEGABYTES, Contenders, Ratio, row

_WORK = {
    "dead letter export": "outputs.export_dead_letters",
    "history export": "outputs.export_history",
    "audit check": "outputs.check_history",
}


@row(
    "Peak memory",
    MEGABYTES,
    tiny=100,
    full=100_000,
    targets=[Ratio(name, 1 / 1.2, against=[f"{name}, a tenth"]) for name in _WORK],
    most_repeats=1,
)
def output_memory(bench: Bench, size: int) -> Iterator[Contenders]:
    contenders: dict[str, Callable[[], float]] = {}
    for name, function in _WORK.items():
        for label, records in ((f"{name}, a tenth", size // 10), (name, size)):
            company = estate_of(bench, records)
            contenders[label] = partial(company.run, function, company.facts["busiest"])
    yield contenders
