"""What an exception says about its record."""

import errno
import socket
from collections.abc import Iterator, Sequence

from towpath.consumer import Classification, FailureKind
from towpath.errors import Reject, Unavailable

_NO_ROUTE = {errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN}

# By name, since a service may use any of these libraries, or none.
_OUTAGES = {
    "aiohttp.ClientConnectionError",
    "botocore.ConnectionError",
    "httpx.NetworkError",
    "httpx.TimeoutException",
    "psycopg.OperationalError",
    "psycopg2.OperationalError",
    "redis.ConnectionError",
    "redis.TimeoutError",
    "requests.ConnectionError",
    "requests.Timeout",
}


def classify(error: BaseException, rules: Sequence[Classification]) -> FailureKind:
    """The outermost exception that means something decides, the application's rules first."""
    for link in _chain(error):
        for rule in rules:
            if _matches(rule, link):
                return rule.kind
        if isinstance(link, Reject):
            return "permanent"
        if _is_outage(link):
            return "outage"
    return "retryable"


def class_name(error: BaseException) -> str:
    kind = type(error)
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")


def _matches(rule: Classification, error: BaseException) -> bool:
    try:
        return isinstance(error, rule.exception) and (rule.when is None or rule.when(error))
    except Exception:
        return False  # A faulty predicate must not take down the worker that reports a failure.


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, Unavailable | ConnectionError | TimeoutError | socket.gaierror):
        return True
    if isinstance(error, OSError) and error.errno in _NO_ROUTE:
        return True
    names = (f"{k.__module__.partition('.')[0]}.{k.__name__}" for k in type(error).__mro__)
    return not _OUTAGES.isdisjoint(names)


def _chain(error: BaseException) -> Iterator[BaseException]:
    found = [error]
    for link in found:
        yield link
        cause = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
        members = link.exceptions if isinstance(link, BaseExceptionGroup) else ()
        found += [e for e in (*members, cause) if e and not any(e is seen for seen in found)]
