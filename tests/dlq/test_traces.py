import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dlq.traces import Trace, parse

SPRING = """\
org.springframework.kafka.listener.ListenerExecutionFailedException: Listener failed
Bean [app.Listener@6124287a]
\tat org.springframework.kafka.listener.Container.decorate(Container.java:2994)
\tat java.base/java.lang.Thread.run(Thread.java:1583)
\tSuppressed: org.springframework.kafka.RestoredException: Restored
\t\tat com.shop.Cleanup.close(Cleanup.java:5)
\tCaused by: java.io.IOException: of the suppressed one
\t\tat com.shop.Cleanup.flush(Cleanup.java:9)
\t\t... 1 more
Caused by: com.shop.SaveFailed: Cannot save
\tat jdk.proxy2/jdk.proxy2.$Proxy88.save(Unknown Source)
\tat com.shop.Orders$$SpringCGLIB$$0.save(<generated>)
\tat app//com.shop.Orders$1.lambda$handle$3(Orders.java:42) ~[shop.jar:1.4]
\t... 2 more
Caused by: java.sql.SQLException: ERROR: no room
  Detail: at most 3 (three)
\t... 23 more
"""


def summary(text):
    trace = parse(text)
    frame = trace.application_frame
    return [cause.error_class for cause in trace.causes], frame and frame.place


@pytest.mark.parametrize("text", [SPRING, SPRING.replace("\n", "\r\n"), SPRING.rstrip()])
def test_the_root_cause_in_java_is_the_last_that_is_not_suppressed(text):
    trace = parse(text)
    assert [len(cause.frames) for cause in trace.causes] == [2, 3, 0]
    assert trace.root_cause.error_class == "java.sql.SQLException"
    assert trace.root_cause.message == "ERROR: no room\n  Detail: at most 3 (three)"


def test_the_application_frame_is_no_proxy_and_keeps_no_generated_number():
    frame = parse(SPRING).application_frame
    assert (frame.place, frame.file, frame.line) == ("com.shop.Orders.handle", "Orders.java", 42)


def test_a_java_exception_needs_neither_message_nor_frames():
    text = "a.Outer\nCaused by: a.Middle\n\tat a.B.c(B.java:1)\nCaused by: a.Root"
    assert summary(text) == (["a.Outer", "a.Middle", "a.Root"], "a.B.c")


def test_a_python_trace_that_java_quotes_is_only_a_message():
    quoted = 'Traceback (most recent call last):\n  File "x.py", line 1, in f\nKeyError: 1'
    text = f"a.Outer\n\tat a.B.c(B.java:1)\nCaused by: a.Remote: {quoted}\n\t... 1 more"
    assert summary(text) == (["a.Outer", "a.Remote"], "a.B.c")


def look_up():
    return {}["amount"]


def chained():
    try:
        look_up()
    except KeyError as error:
        raise ValueError("Bad order\non two lines") from error


def while_handling():
    try:
        chained()
    except ValueError:
        raise OSError  # noqa: B904


def caught(function):
    try:
        function()
    except Exception as error:
        return error


def grouped():
    raise ExceptionGroup("Two", [caught(chained), TypeError("second")])


def nested():
    raise ExceptionGroup("Outer", [caught(grouped), OSError("last")])


def from_a_group():
    raise RuntimeError("Gave up") from caught(grouped)


@pytest.mark.parametrize(
    ("function", "classes"),
    [
        (look_up, []),
        (chained, ["ValueError"]),
        (while_handling, ["OSError", "ValueError"]),
        (grouped, ["ExceptionGroup", "ValueError"]),
        (nested, ["ExceptionGroup", "ExceptionGroup", "ValueError"]),
        (from_a_group, ["RuntimeError", "ExceptionGroup", "ValueError"]),
    ],
)
def test_python_chains_and_groups_lead_to_the_first_failure(function, classes):
    text = "".join(traceback.format_exception(caught(function)))
    assert summary(text) == ([*classes, "KeyError"], "test_traces.py in look_up")
    assert parse(text).root_cause.message == "'amount'"


def test_python_libraries_are_not_the_application():
    text = (
        "Traceback (most recent call last):\n"
        '  File "/srv/shop/orders.py", line 9, in save\n    db.execute(sql)\n'
        '  File "/venv/lib/python3.12/site-packages/psycopg/cursor.py", line 97, in execute\n'
        "psycopg.errors.UniqueViolation: duplicate key\nDETAIL:  Key (id)=(1) exists."
    )
    assert summary(text) == (["psycopg.errors.UniqueViolation"], "orders.py in save")


@pytest.mark.parametrize("text", [None, "", "It failed: badly", "\x00"])
def test_other_text_is_no_trace(text):
    assert parse(text) == Trace()


PIECES = [
    *("\n", " ", "\tat ", "a.B(", "\nCaused by: a", "\n\tat a.B.c(B.java:1)", "\n\t... 1 more"),
    *("Traceback (most recent call last):\n", '\n  File "', "\n  +-+-", "\n    | ", "-", "$1"),
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_a_cause_is_always_named_in_the_text(text):
    assert all(cause.error_class in text for cause in parse(text).causes)


@pytest.mark.parametrize(
    "start", ["a.B\n\tat a.B.c(B.java:1)\n", PIECES[7]], ids=["java", "python"]
)
def test_a_hostile_trace_is_read_in_linear_time(start):
    """At this length a quadratic reading would outlast the test's time limit."""
    for piece in PIECES:
        text = start + piece * (400_000 // len(piece))
        assert len(parse(text).causes) <= text.count("\n")
