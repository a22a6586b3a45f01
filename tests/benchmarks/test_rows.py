from contextlib import closing

import pytest

from benchmarks.bench import Bench
from benchmarks.results import measure, table_lines
from benchmarks.rows import all_rows

ROWS = all_rows()


@pytest.fixture(scope="module")
def bench(kafka, postgres, valkey, tmp_path_factory):
    with closing(Bench(tmp_path_factory.mktemp("bench"), kafka, postgres, valkey)) as bench:
        yield bench


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_every_contender_does_the_work_at_a_tiny_size(row, bench):
    figures = measure(row, bench, row.sizes["tiny"], repeats=1)

    assert len(list(table_lines(row, figures))) == len(figures) > 0
    for target in row.targets:
        assert figures.keys() >= {target.contender, *target.needs}
