import json
from dataclasses import replace

import pytest

from benchmarks.results import table_lines
from benchmarks.row import RATE, SECONDS, Limit, NotDone, Ratio, row
from benchmarks.rows.runtime.runs import Run, tallied_rate
from benchmarks.rows.runtime.topics import Load

TIMES = "\N{MULTIPLICATION SIGN}"


@row("Sorting", RATE, tiny=1, full=1, targets=[Ratio("ours", 2, against=["slow", "quick"])])
def sorting(bench, size):
    yield {}


def first_line(row, **figures):
    return [cell.strip() for cell in next(table_lines(row, figures)).split("|")[3:-1]]


def test_a_ratio_is_of_medians_and_against_the_best_peer():
    line = first_line(sorting, ours=[9000, 1000, 3000], slow=[10], quick=[1500, 1, 8000])

    assert line == ["3,000", "1,000 to 9,000", f"2{TIMES} quick", f"2.00{TIMES}"]


def test_for_a_time_the_best_peer_has_the_lowest_figure():
    line = first_line(replace(sorting, unit=SECONDS), ours=[2], slow=[10], quick=[3])

    assert line[2:] == [f"2{TIMES} quick", f"**1.50{TIMES}, missed**"]


def test_a_limit_may_count_from_another_contender():
    timed = replace(sorting, unit=SECONDS, targets=[Limit("ours", 5, beyond="bare")])

    assert first_line(timed, ours=[7], bare=[3])[-1] == "4.00"
    assert first_line(timed, ours=[9], bare=[3])[-1] == "**6.00, missed**"


def test_no_ratio_is_given_unless_all_its_peers_ran():
    assert first_line(sorting, ours=[100], slow=[10])[2:] == ["", ""]


def run_that_tallied(folder, *changes):
    for number, change in enumerate(changes):
        tally = {"handled": 50, "out_of_order": 0, "first": 1, "last": 2, **change}
        (folder / f"{number}.tally").write_text(json.dumps(tally))
    return Run("group", folder, [])


def test_the_clock_spans_all_of_a_runs_processes(tmp_path):
    assert tallied_rate(run_that_tallied(tmp_path, {}, {"first": 3, "last": 5}), Load(100)) == 25


@pytest.mark.parametrize("fault", [{"handled": 49}, {"handled": 51}, {"out_of_order": 1}])
def test_a_run_that_did_other_work_gives_no_figure(tmp_path, fault):
    with pytest.raises(NotDone):
        tallied_rate(run_that_tallied(tmp_path, {}, fault), Load(100))
