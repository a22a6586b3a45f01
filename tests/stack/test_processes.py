import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from controlplane.stack import processes
from controlplane.stack.errors import StackError
from controlplane.stack.ports import free_port, is_free
from controlplane.stack.processes import Launcher
from tests.support import until

LISTEN = """
import os, socket, sys, time
if sys.argv[2] == "in-a-child" and os.fork():
    time.sleep(600)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening")
time.sleep(600)
"""

PARENT = """
import pathlib, sys, time
from controlplane.stack.processes import Launcher
launcher = Launcher(pathlib.Path(sys.argv[1]))
launcher.start("part", sys.argv[2:])
time.sleep(600)
"""


@pytest.fixture
def launcher(tmp_path):
    with closing(Launcher(tmp_path)) as launcher:
        yield launcher


def wait_for_listener(log):
    until(lambda: log.exists() and "listening" in log.read_text(), what="the listener")


def test_a_failure_names_the_program_its_status_and_its_log(launcher, tmp_path):
    process = launcher.start("Odd job", ["sh", "-c", "echo no space left >&2; exit 3"])

    with pytest.raises(StackError) as failure:
        process.finish()

    assert str(failure.value) == (
        f"Odd job ended with status 3. Its log is {tmp_path / 'odd-job.log'}\n  | no space left"
    )


def test_waiting_for_a_program_ends_when_it_dies(launcher):
    process = launcher.start("part", ["sleep", "600"])
    os.kill(process.pid, signal.SIGKILL)

    with pytest.raises(StackError, match="part was ended by signal 9"):
        process.wait_until(lambda: False)


def test_closing_ends_the_children_of_a_program_too(launcher):
    port = free_port()
    process = launcher.start("part", [sys.executable, "-c", LISTEN, str(port), "in-a-child"])
    wait_for_listener(process.log)

    launcher.close()

    until(lambda: is_free(port), what="the child to end")


def test_nothing_starts_after_closing(launcher):
    launcher.close()

    with pytest.raises(StackError, match="the stack is stopping"):
        launcher.start("part", ["true"])


@pytest.mark.parametrize("where", ["itself", "in-a-child"])
def test_a_program_does_not_outlive_a_killed_parent(tmp_path, where):
    port = free_port()
    part = [sys.executable, "-c", LISTEN, str(port), where]
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path, *part]) as parent:
        try:
            wait_for_listener(tmp_path / "part.log")
        finally:
            parent.kill()

    until(lambda: is_free(port), what="the program to end")


def test_a_long_log_is_set_aside(launcher, monkeypatch):
    monkeypatch.setattr(processes, "_MAX_LOG_BYTES", 4)
    process = launcher.start("part", ["echo", "too long"])
    process.finish()

    process.rotate_log()

    assert process.log.read_text() == ""
    assert process.log.with_suffix(".log.1").read_text() == "too long\n"
