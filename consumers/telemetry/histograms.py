import math
from collections.abc import Iterable, Sequence

from towpath.wire.report import BUCKETS


def merged(histograms: Iterable[Sequence[int]]) -> list[int]:
    return [int(sum(bucket)) for bucket in zip(*histograms, strict=True)]


def quantile(histograms: Iterable[Sequence[int]], share: float) -> float | None:
    """In seconds, over the merged histograms, interpolated within its bucket."""
    if not (found := _locate(histograms, share)):
        return None
    lower, upper, depth = found
    return lower if math.isinf(upper) else lower + (upper - lower) * depth


def quantile_bounds(
    histograms: Iterable[Sequence[int]], share: float
) -> tuple[float, float] | None:
    """In seconds: all that the histograms really say."""
    found = _locate(histograms, share)
    return found and found[:2]


def _locate(histograms: Iterable[Sequence[int]], share: float) -> tuple[float, float, float] | None:
    counts = merged(histograms)
    rank = share * sum(counts)
    for lower, upper, count in zip((0, *BUCKETS), (*BUCKETS, math.inf), counts, strict=False):
        if count and rank <= count:
            return lower, upper, rank / count
        rank -= count
    return None
