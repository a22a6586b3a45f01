from collections.abc import Iterable, Sequence

from towpath.wire.report import BUCKETS


def quantile(histograms: Iterable[Sequence[int]], share: float) -> float | None:
    """In seconds, over the merged histograms, interpolated within its bucket."""
    counts: list[int] = [sum(bucket) for bucket in zip(*histograms, strict=True)]
    if not any(counts):
        return None
    rank = share * sum(counts)
    for lower, upper, count in zip((0, *BUCKETS), BUCKETS, counts, strict=False):
        if count and rank <= count:
            return lower + (upper - lower) * rank / count
        rank -= count
    return BUCKETS[-1]
