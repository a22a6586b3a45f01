"""Keyed hashes, and the check that this process has the keys of this database."""

from functools import cache
from hashlib import blake2b

from controlplane import encryption
from controlplane.keys.models import SearchKey


def keyed_hash(data: bytes) -> int:
    """A `bigint` that is equal for equal data, and that a copy of the database cannot look up."""
    hasher = _hasher().copy()
    hasher.update(data)
    return int.from_bytes(hasher.digest(), signed=True)


def search_key() -> bytes:
    """Raises `Unreadable` under the wrong keys. It is the first thing to be sealed and the last to
    be rotated, so a process that can read it has the oldest key that may still be needed."""
    first = encryption.seal(encryption.derive(encryption.secrets()[0], b"lookup"))
    row, _ = SearchKey.objects.get_or_create(pk=1, defaults={"sealed_key": first})
    return encryption.unseal(row.sealed_key)


@cache
def _hasher() -> blake2b:
    return blake2b(key=search_key(), digest_size=8)
