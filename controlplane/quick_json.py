"""msgspec as a `JSONField`'s encoder and decoder, for columns that are read by the thousand."""

import json
from typing import Any

import msgspec


class Encoder(json.JSONEncoder):
    def encode(self, o: Any) -> str:
        return msgspec.json.encode(o).decode()


class Decoder(json.JSONDecoder):
    def __init__(self) -> None:
        """Django makes one for each value, and the standard one's set-up is not needed."""

    def decode(self, s: str, *_: Any) -> Any:
        return msgspec.json.decode(s)
