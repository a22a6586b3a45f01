"""Counts requests by the minute, in Valkey, so that all web processes share one count."""

import logging
import math
import time
from functools import cache

import redis
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage, Storage, storage_from_string
from limits.strategies import FixedWindowRateLimiter
from redis.backoff import NoBackoff
from redis.retry import Retry

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.25
_ALONE_SECONDS = 5


class Counter:
    """While Valkey does not answer, this process counts alone, and seldom waits for it."""

    def __init__(self, url: str) -> None:
        storage = storage_from_string(
            url,
            socket_connect_timeout=_PATIENCE_SECONDS,
            socket_timeout=_PATIENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),  # type: ignore[arg-type]
        )
        assert isinstance(storage, Storage)
        self._shared = FixedWindowRateLimiter(storage)
        self._own = FixedWindowRateLimiter(MemoryStorage())
        self._alone_until = 0.0

    def count(self, key: str, limit: int) -> int:
        """Returns the seconds to wait if this request is past the limit, and otherwise 0."""
        if time.monotonic() >= self._alone_until:
            try:
                return _count(self._shared, key, limit)
            except redis.RedisError as error:
                self._alone_until = time.monotonic() + _ALONE_SECONDS
                logger.warning("This process counts requests alone for now: %s", error)
        return _count(self._own, key, limit)


@cache
def counter(url: str) -> Counter:
    return Counter(url)


def _count(limiter: FixedWindowRateLimiter, key: str, limit: int) -> int:
    rate = RateLimitItemPerMinute(limit)
    if limiter.hit(rate, key):
        return 0
    return max(1, math.ceil(limiter.get_window_stats(rate, key).reset_time - time.time()))
