"""Runs a row, and words what came of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median

from benchmarks.bench import Bench
from benchmarks.row import Row

Figures = Mapping[str, Sequence[float]]

HEADING = (
    "| work | contender | median | lowest to highest | target | reached |\n"
    "|---|---|--:|--:|---|---|"
)


def measure(
    row: Row,
    bench: Bench,
    size: int,
    repeats: int,
    *,
    only: str = "",
    on_figure: Callable[[str, float], None] = lambda name, figure: None,
) -> Figures:
    """Contenders take turns, so that a slow minute on the machine falls on all of them."""
    bench.turn_to(row.family)
    with row.set_up(bench, size) as contenders:
        figures = {name: [] for name in contenders if only.lower() in name.lower()}
        for _ in range(min(repeats, row.most_repeats or repeats)):
            for name, found in figures.items():
                found.append(contenders[name]())
                on_figure(name, found[-1])
    return figures


def table_lines(row: Row, figures: Figures) -> Iterator[str]:
    medians = {name: median(found) for name, found in figures.items()}
    work, show = f"{row.title}, {row.unit.name}", row.unit.show
    for name, found in figures.items():
        verdicts = [
            target.judge(medians, row.unit)
            for target in row.targets
            if target.contender == name and medians.keys() >= set(target.needs)
        ]
        cells = (
            work,
            name,
            show(medians[name]),
            f"{show(min(found))} to {show(max(found))}",
            "; ".join(verdict.target for verdict in verdicts),
            "; ".join(v.reached if v.holds else f"**{v.reached}, missed**" for v in verdicts),
        )
        yield f"| {' | '.join(cells)} |"
        work = ""
