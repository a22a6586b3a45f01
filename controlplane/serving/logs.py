"""Log lines that hold no payload or secret.

An exception's message may quote whatever was being handled: a row, a record, a search. So only its
type and its frames are logged, unless it is of a kind whose message is known to be harmless.
"""

import logging
import sys
import threading
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from logging.config import dictConfig
from typing import Any

import psycopg
import redis
from celery import current_task
from confluent_kafka import KafkaError, KafkaException
from django import db
from django.core.exceptions import ImproperlyConfigured
from kombu.exceptions import OperationalError as BrokerError
from pythonjsonlogger.msgspec import MsgspecFormatter

from controlplane import encryption, requests

_HARMLESS = (
    *(BrokerError, redis.ConnectionError, redis.TimeoutError),
    *(ImproperlyConfigured, encryption.Unreadable, ImportError, NameError),
)
_OURS = ("controlplane", "consumers", "dlq", "towpath")
_QUIET = {
    # At any lower level, these would repeat the access line or quote a channel's address.
    "django.request": "ERROR",
    "apprise": "CRITICAL",
    "urllib3": "ERROR",
}

logger = logging.getLogger(__name__)


def configure(chosen: Mapping[str, str]) -> None:
    """Django calls this with the `LOGGING` setting."""
    level = chosen["level"].upper()
    levels = dict.fromkeys((*_OURS, "gunicorn.error"), level) | _QUIET
    levels |= {"django": "WARNING", "towpath.audit": "INFO"}
    dictConfig(
        {
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"json": {"()": Json}, "plain": {"()": Plain}},
            "handlers": {"out": {"class": "logging.StreamHandler", "formatter": chosen["format"]}},
            "loggers": {name: {"level": level} for name, level in levels.items()},
            "root": {"handlers": ["out"], "level": "WARNING"},
        }
    )


def catch_strays() -> None:
    """For a long-lived process: warnings and uncaught exceptions become log lines too."""
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.critical("The process failed", exc_info=error)
    threading.excepthook = lambda end: logger.critical("A thread failed", exc_info=end.exc_value)


def request_id() -> str:
    """In a task, it is that of the request that led to it."""
    headers = (current_task.request.headers if current_task else None) or {}
    return requests.current().id or str(headers.get("request_id", ""))


def describe(error: BaseException) -> str:
    name = type(error).__name__
    match error:
        case db.Error(__cause__=psycopg.Error() as cause):
            return describe(cause)
        case psycopg.OperationalError(sqlstate=None):  # The connection failed, not a statement.
            return f"{name}: {' '.join(str(error).split())}"
        case psycopg.Error(sqlstate=str(code), diag=about):
            places = filter(None, (about.table_name, about.column_name, about.constraint_name))
            return f"{name}: {', '.join((f'SQLSTATE {code}', *places))}"
        case KafkaException(args=(KafkaError() as cause, *_)):
            return f"{name}: {cause.name()}"
        case OSError(strerror=str(why), errno=int()):
            return f"{name}: {why}"
    return f"{name}: {error}" if isinstance(error, _HARMLESS) else name


def _trace(error: BaseException | None) -> str:
    """The first cause comes first, as Python prints it."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.insert(0, error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    parts = ("".join(traceback.format_tb(each.__traceback__)) + describe(each) for each in chain)
    return "\nwhich led to\n".join(parts)


def _message(record: logging.LogRecord) -> str:
    match record.name, record.args:
        case "celery.app.trace", {"exc": _, "name": task}:
            return f"The task {task} failed"
        case "celery.beat", (BaseException() as error, list()):
            return f"Cannot wake the workers: {describe(error)}"
        case "gunicorn.error", _ if (
            record.levelno >= logging.WARNING and "request" in f"{record.msg}"
        ):
            return "A request was malformed, too long or cut off"  # Its words quote the query.
        case _, tuple(args) if args:
            safe = tuple(describe(a) if isinstance(a, BaseException) else a for a in args)
            return str(record.msg) % safe
    return describe(record.msg) if isinstance(record.msg, BaseException) else record.getMessage()


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    """Of a record's extras only `fields` is kept: libraries put requests and arguments there."""
    entry = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "message": _message(record),
        "request_id": request_id(),
        "task": current_task.name if current_task else None,
        **getattr(record, "fields", {}),
        "traceback": record.exc_info and _trace(record.exc_info[1]),
    }
    return {name: value for name, value in entry.items() if value or value == 0}


class Json(MsgspecFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return self.serialize_log_record(_entry(record))


class Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        line = "{time} {level} {logger}: {message}".format_map(entry)
        return f"{line}\n{entry['traceback']}" if "traceback" in entry else line
