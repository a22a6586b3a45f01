"""The warehouse's catalogue: a file in the working directory, with a shelf for each product."""

import json
from pathlib import Path

from controlplane.stack.files import write_private

_FILE = Path("catalogue.json")


class UnknownProduct(LookupError):
    pass


def shelves() -> dict[str, str]:
    return dict(json.loads(_FILE.read_bytes())) if _FILE.exists() else {}


def shelf_of(sku: str) -> str:
    if not (shelf := shelves().get(sku)):
        raise UnknownProduct(f"{sku} has not reached the warehouse's catalogue yet")
    return shelf


def next_sku() -> str:
    return f"SKU-{1001 + len(shelves())}"


def add_next_product() -> None:
    known = shelves()
    shelf = f"{'ABCDEF'[len(known) % 6]}{len(known) // 6 + 1}"
    write_private(_FILE, json.dumps({**known, next_sku(): shelf}))
