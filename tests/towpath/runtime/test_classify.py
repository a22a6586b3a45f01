import errno

import psycopg
import pytest
import requests

from towpath import Consumer, Reject, Unavailable
from towpath.runtime.classify import classify


def caused(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ValueError(), "retryable"),
        (FileNotFoundError(), "retryable"),
        (psycopg.errors.UniqueViolation(), "retryable"),
        (Reject(), "permanent"),
        (caused(Reject(), ConnectionError()), "permanent"),
        (Unavailable(), "outage"),
        (TimeoutError(), "outage"),
        (OSError(errno.EHOSTUNREACH, "no route"), "outage"),
        (psycopg.errors.AdminShutdown(), "outage"),
        (requests.ReadTimeout(), "outage"),
        (caused(RuntimeError(), ConnectionResetError()), "outage"),
        (ExceptionGroup("tasks", [ValueError(), TimeoutError()]), "outage"),
    ],
)
def test_what_is_recognised_without_being_told(error, kind):
    assert classify(error, []) == kind


def test_the_applications_rules_come_first_and_may_look_inside():
    consumer = Consumer("c")
    consumer.classify(OSError, "permanent", when=lambda error: error.args[0] == 404)
    assert classify(ConnectionError(404), consumer.classifications) == "permanent"
    assert classify(ConnectionError(503), consumer.classifications) == "outage"
    assert classify(ConnectionError(), consumer.classifications) == "outage"


def test_an_exception_that_is_its_own_cause_is_classified():
    error = ValueError()
    assert classify(caused(error, error), []) == "retryable"
