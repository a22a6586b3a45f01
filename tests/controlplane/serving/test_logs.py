import json
import logging

import pytest
from django.db import connection, transaction

from controlplane.celery import app
from controlplane.requests import Context, _current
from controlplane.serving.logs import Json, Plain

PRIVATE = "4111-" + "private"  # In two parts, since a traceback shows lines of source.
logger = logging.getLogger("controlplane.test")


@pytest.fixture
def lines(caplog):
    caplog.handler.setFormatter(Json())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_request_is_logged_with_its_id_and_caller_but_not_its_search(world, lines):
    response = world.browser(world.owner).get("/dead-letters/", {"q": PRIVATE})

    [line] = lines()
    assert line["request_id"] == response["X-Request-ID"]
    assert (line["path"], line["status"], line["caller"]) == ("/dead-letters/", 200, "owner")
    assert PRIVATE not in str(line)


@pytest.mark.parametrize("formatter", [Json, Plain])
def test_an_exception_gives_its_type_and_frames_but_not_its_words(formatter, caplog):
    caplog.handler.setFormatter(formatter())
    try:
        try:
            int(PRIVATE)
        except ValueError as cause:
            raise KeyError(PRIVATE) from cause
    except KeyError as error:
        logger.exception("It failed: %s", error, extra={"data": PRIVATE})

    assert PRIVATE not in caplog.text
    for fact in ("It failed: KeyError", "ValueError", "int(PRIVATE)"):
        assert fact in caplog.text


def test_a_database_error_names_its_constraint_but_not_the_row(db, lines):
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("create temporary table cards (number text primary key)")
            cursor.execute("insert into cards values (%s), (%s)", [PRIVATE] * 2)
    except Exception:
        logger.exception("It failed")

    [line] = lines()
    assert line["traceback"].endswith("UniqueViolation: SQLSTATE 23505, cards, cards_pkey")
    assert PRIVATE not in str(line)


def test_a_failed_task_is_logged_under_the_request_that_led_to_it(db, lines):
    @app.task(name="stumble")
    def stumble():
        raise ValueError(PRIVATE)

    token = _current.set(Context(id="the-request"))
    with app.connection_for_write() as broker:
        stumble.apply_async(queue="stumbles", connection=broker)
        headers = broker.SimpleQueue("stumbles").get(timeout=5).headers
    _current.reset(token)

    stumble.apply(headers=headers)

    [line] = lines()
    assert (line["message"], line["request_id"]) == ("The task stumble failed", "the-request")
    assert PRIVATE not in str(line)
