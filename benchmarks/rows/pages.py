"""Every page and API list at full size, and at a hundredth of it.

The size is the number of dead letters and of audit events. There is a consumer to each thousand.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.estate import estate_of
from benchmarks.row import MILLISECONDS, Contenders, Limit, Row, Unit, row

_FAMILIES = {
    "searches": r"[?&](text|key|search)=",
    "a bulk action's preview": r"/act/|/ask/",
    "dead letters": r"dead-letter|failure-group",
    "history": r"/history/|audit|register/$|interventions|exceptions|held-roles",
    "charts": r"/charts/",
    "/metrics": r"^/metrics",
    "home page": r"^/(\?|$)",
    "other API": r"^/api/",
    "other pages": r"",
}
_NARROWED = (
    *("/?search=fleet", "/?team=team-0", "/api/v1/consumers/?search=orders"),
    *(f"/api/v1/consumers/{{busiest}}/charts/?range={span}" for span in ("24h", "30d")),
    *(
        f"{page}{query}"
        for page in ("/dead-letters/?", "/dead-letters/?by=cause&", "/api/v1/dead-letters/?")
        for query in (
            *(f"text={words}" for words in ("timeless", "bygone", "needle", "absent", "ord-1")),
            *("key=cus-1", "state=open", "state=discarded", "consumer={busiest}", "team=team-0"),
            *("error_class=Timeout", "event_type=Order1", "assignee=@me", "origin_offset=70"),
            *("until=2020-01-01T00:00", "since=2020-01-01T00:00"),
        )
    ),
    *(f"/dead-letters/?by={view}" for view in ("record", "event-type", "partition")),
    "/dead-letters/act/discard/?consumer={busiest}&state=open",
    "/dead-letters/act/discard/?state=open",
    "/replays/ask/?consumer={busiest}&state=open",
    *(f"/history/?{query}" for query in ("consumer={busiest}", "actor=person-1", "team=team-0")),
)
_LINE = "{:7.1f} ms and {:2} queries, at size {:7.1f} ms and {:2}: {}"


class Visit(NamedTuple):
    milliseconds: float
    queries: int


Figure = Callable[[Visit, Visit], float]


@contextmanager
def _survey(bench: Bench, size: int) -> Iterator[dict[str, tuple[Visit, Visit]]]:
    small, large = estate_of(bench, size // 100), estate_of(bench, size)
    paths = [*large.facts["pages"], *(path.format(**large.facts) for path in _NARROWED)]
    repeats = 2 if size >= 100_000 else 0
    before = small.run("visiting.visit", paths, repeats)
    after = before if large is small else large.run("visiting.visit", paths, repeats)
    for path in sorted(paths, key=lambda path: after[path]):
        print(_LINE.format(*before[path], *after[path], path), file=sys.stderr)
    yield {path: (Visit(*before[path]), Visit(*after[path])) for path in paths}


def _worst(name: str, title: str, unit: Unit, bound: float, figure: Figure) -> Row:
    def set_up(bench: Bench, size: int) -> Iterator[Contenders]:
        figures = {family: [] for family in _FAMILIES}
        for path, visits in bench.shared(_survey, size).items():
            family = next(name for name, rule in _FAMILIES.items() if re.search(rule, path))
            figures[family].append(figure(*visits))
        yield {family: partial(max, found) for family, found in figures.items()}

    set_up.__name__ = name
    targets = [Limit(family, bound) for family in _FAMILIES]
    return row(title, unit, tiny=100, full=1_000_000, targets=targets, most_repeats=1)(set_up)


pages = _worst(
    "pages", "The slowest page at size", MILLISECONDS, 100, lambda _, large: large.milliseconds
)
growth = _worst(
    "page_growth",
    "The page that slows most at 100 times the size",
    Unit("times", 1),
    2,
    lambda small, large: large.milliseconds / small.milliseconds,
)
queries = _worst(
    "page_queries",
    "The page whose queries grow most",
    Unit("more queries", 0),
    0,
    lambda small, large: large.queries - small.queries,
)
