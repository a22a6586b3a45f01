"""Reads Avro's primitives, trusting no length. Protobuf's message indexes are its longs, too."""

_SPARE_EMPTIES = 1000
_ENDS_EARLY = "it ends too early"


class Cursor:
    __slots__ = ("_empties", "at", "data")

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0
        self._empties = _SPARE_EMPTIES + len(data)

    def long(self) -> int:
        """A zigzag varint."""
        data, at = self.data, self.at
        try:
            number = data[at]
            if number > 0x7F:
                number &= 0x7F
                for shift in (7, 14, 21, 28, 35, 42, 49, 56, 63):
                    at += 1
                    byte = data[at]
                    number |= (byte & 0x7F) << shift
                    if byte < 0x80:
                        break
                if byte > 0x7F or number >> 64:
                    raise ValueError("a number has more than 64 bits")
        except IndexError:
            raise ValueError(_ENDS_EARLY) from None
        self.at = at + 1
        return (number >> 1) ^ -(number & 1)

    def index(self, choices: int) -> int:
        index = self.long()
        if not 0 <= index < choices:
            raise ValueError(f"it picks number {index} of {choices} choices")
        return index

    def take(self, size: int) -> bytes:
        start = self.at
        self.at = end = start + size
        if size < 0 or end > len(self.data):
            raise ValueError(_ENDS_EARLY)
        return self.data[start:end]

    def blob(self) -> bytes:
        return self.take(self.long())

    def text(self) -> str:
        return self.take(self.long()).decode()

    def count_empties(self, count: int) -> None:
        """Values that take no bytes, such as nulls, are the ones that the size does not bound."""
        self._empties -= count
        if self._empties < 0:
            raise ValueError("it claims far more items than it has bytes")
