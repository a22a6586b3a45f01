"""What a row of the table is: some work, those who do it, and what Towpath must reach.

    @row("Sorting", RATE, tiny=10, full=10**6, targets=[Ratio("Towpath", 2, against=["peer"])])
    def sorting(bench, size):
        ...  # Set up once for all repeats.
        yield {"Towpath": run_towpath, "peer": run_peer}
        ...  # Clean up.

A contender does the work once, raises unless it was really done, and returns its figure.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from benchmarks.bench import Bench

Contenders = Mapping[str, Callable[[], float]]
Medians = Mapping[str, float]

_TIMES = "\N{MULTIPLICATION SIGN}"


class NotDone(Exception):
    """A contender did not do the work that it was timed on."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise NotDone(f"{what}: found {found!r}, but wanted {wanted!r}")


@dataclass(frozen=True)
class Unit:
    name: str
    decimals: int
    more_is_better: bool = False

    def show(self, figure: float) -> str:
        return f"{figure:,.{self.decimals}f}"

    def advantage(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.more_is_better else theirs / ours


RATE = Unit("records/s", 0, more_is_better=True)
SECONDS = Unit("s", 2)
MILLISECONDS = Unit("ms", 1)
MEGABYTES = Unit("MB", 0)
CORES = Unit("cores", 2)


@dataclass(frozen=True)
class Verdict:
    target: str
    reached: str
    holds: bool


@dataclass(frozen=True)
class Ratio:
    """The contender is `times` as good as the best of the others: 0.5 allows twice their time."""

    contender: str
    times: float
    against: Sequence[str]

    @property
    def needs(self) -> Sequence[str]:
        return self.against

    def judge(self, medians: Medians, unit: Unit) -> Verdict:
        ours = medians[self.contender]
        ratio, best = min((unit.advantage(ours, medians[name]), name) for name in self.against)
        return Verdict(
            f"{self.times:.3g}{_TIMES} {best}", f"{ratio:.2f}{_TIMES}", ratio >= self.times
        )


@dataclass(frozen=True)
class Limit:
    """The contender's figure, less that of `beyond` if one is named, is no worse than `bound`."""

    contender: str
    bound: float
    beyond: str | None = None

    @property
    def needs(self) -> Sequence[str]:
        return [self.beyond] if self.beyond else []

    def judge(self, medians: Medians, unit: Unit) -> Verdict:
        figure = medians[self.contender] - (medians[self.beyond] if self.beyond else 0)
        holds = figure >= self.bound if unit.more_is_better else figure <= self.bound
        target = f"at {'least' if unit.more_is_better else 'most'} {unit.show(self.bound)}"
        if self.beyond:
            target += f" beyond {self.beyond}"
        return Verdict(target, unit.show(figure), holds)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: Unit
    sizes: Mapping[str, int]
    targets: Sequence[Ratio | Limit]
    set_up: Callable[[Bench, int], AbstractContextManager[Contenders]]
    most_repeats: int | None

    @property
    def family(self) -> str:
        """The module or package of `benchmarks.rows` that it is in."""
        return self.set_up.__module__.split(".")[2]


def row(
    title: str,
    unit: Unit,
    *,
    tiny: int,
    full: int,
    targets: Sequence[Ratio | Limit] = (),
    most_repeats: int | None = None,
) -> Callable[[Callable[[Bench, int], Iterator[Contenders]]], Row]:
    """The row takes the function's name. `most_repeats` suits slow work whose figure is steady."""

    def define(set_up: Callable[[Bench, int], Iterator[Contenders]]) -> Row:
        name, sizes = set_up.__name__.replace("_", "-"), {"tiny": tiny, "full": full}
        return Row(name, title, unit, sizes, targets, contextmanager(set_up), most_repeats)

    return define
