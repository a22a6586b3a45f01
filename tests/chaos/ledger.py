"""What the handlers did: an append-only file for each process.

An entry is one `write`, so whatever a handler has noted survives its process's SIGKILL.
"""

import os
import struct
import time

_ENTRY = struct.Struct("<qq")


class Ledger:
    def __init__(self, folder):
        self._folder = folder

    def open(self):
        self._file = os.open(self._path(os.getpid()), os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def is_opened_by(self, pid):
        return self._path(pid).exists()

    def note(self, number):
        os.write(self._file, _ENTRY.pack(number, time.time_ns() // 1_000_000))

    def entries(self):
        """Each is an event's number, and the millisecond at which it was handled."""
        for path in self._folder.glob("*.ledger"):
            yield from _ENTRY.iter_unpack(path.read_bytes())

    def _path(self, pid):
        return self._folder / f"{pid}.ledger"
