"""What a trial's members did, as they wrote it down. Every figure about them comes from here."""

from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

Kind = Literal["handled", "stalled", "assigned", "revoked", "lost"]


class Note(NamedTuple):
    member: int
    kind: Kind
    numbers: list[int]
    """Of records, or of partitions."""


class Journal:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "journal"
        self._file.touch()

    def add(self, note: Note) -> None:
        """One unbuffered append: it outlives a SIGKILL, and no other member's cuts into it."""
        with self._file.open("ab", buffering=0) as file:
            file.write(msgspec.json.encode(note) + b"\n")

    def notes(self, *kinds: Kind) -> list[Note]:
        whole_lines = self._file.read_bytes().rpartition(b"\n")[0]
        notes = msgspec.json.Decoder(Note).decode_lines(whole_lines)
        return [note for note in notes if note.kind in kinds]

    def handled(self, member: int | None = None) -> Counter[int]:
        """How often each record was handled."""
        notes = self.notes("handled")
        return Counter(note.numbers[0] for note in notes if member in (None, note.member))

    def handled_twice(self) -> int:
        return sum(times > 1 for times in self.handled().values())

    def owned(self, member: int) -> list[int]:
        owned: set[int] = set()
        for who, kind, partitions in self.notes("assigned", "revoked", "lost"):
            if who == member:
                owned = owned | set(partitions) if kind == "assigned" else owned - set(partitions)
        return sorted(owned)
