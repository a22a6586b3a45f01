"""Reads Python and Java stack traces. Anyone can write one, so the time taken is linear in its
length, and text that is not a trace gives an empty result."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

_LONGEST_CACHED = 16_384

_JAVA_FRAMES = re.compile(
    r"""\n((?:
        \tat\ [^\n]*+(?<=\))\n  # as Java itself prints one, which is far quicker to match
      | [\t ]++(?:at\ [^\s(]++\(|\.\.\.\ \d++\ (?:more|common))[^\n]*+\n
    )++)""",
    re.VERBOSE,
)
_JAVA_FRAME = re.compile(r"^\s++at ([^\s(]++)\(([^:)\n]*+)(?::(\d{1,9}))?", re.MULTILINE)
_JAVA_HEAD = re.compile(r"([^\W\d][\w$.]{0,254}+)(?::\s?|\n|$)")
_JAVA_LIBRARY = re.compile(
    r"""(?:java|javax|jakarta|jdk|sun|kotlin|kotlinx|scala|groovy|reactor|akka|feign|okhttp3|okio
        |retrofit2|oracle|tools\.jackson|redis\.clients|software\.amazon|net\.bytebuddy
        |com\.(?:sun|fasterxml|google|zaxxer|mysql|mongodb|microsoft|amazonaws|datastax)
        |org\.(?:springframework|apache|hibernate|postgresql|mariadb|h2|jboss|eclipse|aspectj
            |jooq|mybatis|glassfish|codehaus|elasticsearch|opensearch)
        |io\.(?:confluent|debezium|micrometer|micronaut|opentelemetry|netty|smallrye|quarkus|vertx
            |grpc|lettuce|r2dbc|reactivex|github\.resilience4j)
    )\.""",
    re.VERBOSE,
)
_JAVA_GENERATED = re.compile(r"\$\$|\$Proxy|\$HibernateProxy|_ClientProxy|_Subclass|Invoker_")
_JAVA_NUMBERING = re.compile(r"(?<=\.)lambda\$|\$lambda[$-]?\d*|\$\d+")

_PYTHON_START = "Traceback (most recent call last):\n"
_PYTHON_LINK = re.compile(
    r"\n(?:The above exception was the direct cause of the following exception"
    r"|During handling of the above exception, another exception occurred):\n"
)
_PYTHON_FRAMES = re.compile(r"(?:(?: |\[?(?:\.\.\.|…))[^\n]*+\n|\n)*+")
_PYTHON_FRAME = re.compile(r'^  File "([^"\n]*+)", line (\d{1,9})(?:, in ([^\n]*+))?', re.MULTILINE)
_PYTHON_HEAD = re.compile(r"([^\W\d][\w.<>]{0,254}+)(?:: ?|\n|$)")
_PYTHON_LIBRARY = re.compile(r"[/\\](?:site|dist)-packages[/\\]|/lib/python\d|/towpath/|^<")
_GROUP_MARGIN = re.compile(r"^( {2,40})[|+] ", re.MULTILINE)
_FIRST_MEMBER = f"+-+{'-' * 16} 1 {'-' * 16}\n"
_DEEPEST_GROUP = 10


class Frame(NamedTuple):
    function: str
    file: str
    line: int | None
    is_application: bool
    place: str
    """Names the code in a way that outlives a build: no line, folder or generated number."""


class Cause(NamedTuple):
    error_class: str
    message: str
    frames: tuple[Frame, ...]
    """Innermost first, in either language."""


class Trace(NamedTuple):
    causes: tuple[Cause, ...] = ()
    """From the exception that was caught down to its root cause. Java's suppressed exceptions are
    left out, and so are all but the first member of a Python exception group."""

    @property
    def root_cause(self) -> Cause | None:
        return self.causes[-1] if self.causes else None

    @property
    def application_frame(self) -> Frame | None:
        """The one nearest to the root cause, which may have no frames of its own."""
        for cause in reversed(self.causes):
            for frame in cause.frames:
                if frame.is_application:
                    return frame
        return None


def parse(text: str | None) -> Trace:
    text = text or ""
    text = (text.replace("\r\n", "\n") if "\r" in text else text) + "\n"
    # One language's message may quote the other's trace, so the earlier of the two decides.
    python = text.find(_PYTHON_START)
    is_python = python >= 0 and not _JAVA_FRAMES.search(text, 0, python)
    return Trace(tuple(_python_causes(text) if is_python else _java_causes(text)))


def _java_causes(text: str) -> Iterable[Cause]:
    pieces = _JAVA_FRAMES.split(text)
    if len(pieces) == 1:
        return
    for number, (heads, frames) in enumerate(zip(pieces[::2], [*pieces[1::2], ""], strict=True)):
        # An exception with no frames shares a piece with its cause. Suppressed ones are indented.
        found = f"\n{heads}".split("\nCaused by: ")
        for place, head in enumerate(found, 1):
            if place == 1 and number:
                continue
            head, suppressed, _ = head.partition("\n\tSuppressed: ")
            own = frames if place == len(found) and not suppressed else ""
            if cause := _cause(_JAVA_HEAD, head.strip(), _java_frames, own):
                yield cause


def _python_causes(text: str) -> Iterable[Cause]:
    for _ in range(_DEEPEST_GROUP):
        # The root cause is printed first, and so comes last here.
        for link in reversed(_PYTHON_LINK.split(text)):
            head, is_group, members = link.partition(_FIRST_MEMBER)
            if cause := _python_cause(_GROUP_MARGIN.sub("", head) if is_group else head):
                yield cause
        if not (margin := _GROUP_MARGIN.match(members)):
            return
        indent = "\n" + margin[1]
        text = f"\n{members}".partition(f"{indent}+--")[0].replace(f"{indent}| ", "\n")


def _python_cause(text: str) -> Cause | None:
    before, started, after = text.partition(_PYTHON_START)
    body = after if started else before
    frames = _PYTHON_FRAMES.match(body)
    assert frames, "it matches the empty string"
    return _cause(_PYTHON_HEAD, body[frames.end() :].strip(), _python_frames, frames[0])


def _cause(
    pattern: re.Pattern[str], head: str, read: Callable[[str], tuple[Frame, ...]], frames: str
) -> Cause | None:
    if not (named := pattern.match(head)):
        return None
    found = _remembered(read, frames) if len(frames) <= _LONGEST_CACHED else read(frames)
    return Cause(named[1], head[named.end() :], found)


@lru_cache(maxsize=256)
def _remembered(read: Callable[[str], tuple[Frame, ...]], frames: str) -> tuple[Frame, ...]:
    """A flood repeats the same frames under messages that differ."""
    return read(frames)


def _java_frames(text: str) -> tuple[Frame, ...]:
    return tuple(_java_frame(*found) for found in _JAVA_FRAME.findall(text))


def _java_frame(name: str, file: str, line: str) -> Frame:
    function = name.rpartition("/")[2]  # A class loader and a module come before it.
    ours = not (_JAVA_GENERATED.search(name) or _JAVA_LIBRARY.match(function))
    return Frame(
        function, file, int(line) if line else None, ours, _JAVA_NUMBERING.sub("", function)
    )


def _python_frames(text: str) -> tuple[Frame, ...]:
    return tuple(_python_frame(*found) for found in reversed(_PYTHON_FRAME.findall(text)))


def _python_frame(file: str, line: str, function: str) -> Frame:
    name = file.replace("\\", "/").rpartition("/")[2]
    ours = not _PYTHON_LIBRARY.search(file)
    return Frame(function, file, int(line), ours, f"{name} in {function}")
