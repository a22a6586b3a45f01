"""What an exception says about its record."""

import errno
import socket
from collections.abc import Iterator, Sequence
from typing import Literal

from towpath.consumer import Classification, FailureKind
from towpath.errors import Reject, Unavailable

Kind = FailureKind | Literal["contention"]

_CONTENTION = {"40001", "40P01", "55P03"}  # A serialization failure, a deadlock, a lock timeout.
_NO_ROUTE = {errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN}

# By name, since a service may use any of these libraries, or none.
_OUTAGES = {
    "aiohttp.ClientConnectionError",
    "botocore.ConnectionError",
    "django.InterfaceError",
    "httpx.NetworkError",
    "httpx.TimeoutException",
    "psycopg.OperationalError",
    "psycopg2.OperationalError",
    "redis.ConnectionError",
    "redis.TimeoutError",
    "requests.ConnectionError",
    "requests.Timeout",
}


class DatabaseDown(Unavailable):
    """The runtime's own statements fail, so it is certainly not the record's fault."""


def classify(error: BaseException, rules: Sequence[Classification]) -> Kind:
    """The outermost exception that means something decides, the application's rules first. But
    losing a race in the database is never a record's fault, whatever it is wrapped in."""
    chain = list(_chain(error))
    if any(map(_is_contention, chain)):
        return "contention"
    for link in chain:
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


def _is_contention(error: BaseException) -> bool:
    code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    return isinstance(code, str) and code in _CONTENTION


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
