"""Encryption at rest. Each value has a key of its own, which its header holds under one of ours.

    header: MARK, the id of our key, a nonce, the value's key encrypted     body: the ciphertext

Rotation writes a new header and leaves the body, so a trigger can let it through and still refuse
any change of content, with no switch that turns the trigger off.
"""

import os
from functools import cache
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from isal import isal_zlib

MARK = b"\xc1\xf5"
"""No UTF-8 text, JSON or MessagePack starts so."""
LABEL_BYTES = len(MARK) + 4
_NONCE_BYTES, _KEY_BYTES, _TAG_BYTES = 12, 32, 16
HEADER_BYTES = LABEL_BYTES + _NONCE_BYTES + _KEY_BYTES + _TAG_BYTES
FALLBACK = "TOWPATH_SECRET_KEY"

_ONLY_NONCE = bytes(_NONCE_BYTES)
"""A value's own key encrypts one body, ever."""
_DAMAGED = "A stored value is damaged: it does not decrypt under the key that it names."


class Unreadable(Exception):
    """The message says which key is missing."""


class Key(NamedTuple):
    label: bytes
    cipher: AESGCM
    source: str

    def __str__(self) -> str:
        return f"The key {self.id} ({self.source})"

    @property
    def id(self) -> str:
        return key_id(self.label)


def seal(plain: bytes) -> bytes:
    """Compresses first, because PostgreSQL cannot compress ciphertext."""
    # Setting up a compressor costs more than a short text could save.
    packed = b"z" + isal_zlib.compress(plain, 1) if len(plain) > 512 else b"=" + plain
    own = os.urandom(_KEY_BYTES)
    return _wrap(own) + AESGCM(own).encrypt(_ONLY_NONCE, packed, None)


def unseal(sealed: bytes | memoryview) -> bytes:
    try:
        packed = AESGCM(_unwrap(sealed)).decrypt(_ONLY_NONCE, sealed[HEADER_BYTES:], None)
    except InvalidTag:
        raise Unreadable(_DAMAGED) from None
    return isal_zlib.decompress(packed[1:]) if packed.startswith(b"z") else packed[1:]


def rewrap(header: bytes | memoryview) -> bytes:
    """The header that opens the same body under the first key."""
    return _wrap(_unwrap(header))


def body_sql(sealed: str) -> str:
    """SQL for the part of a sealed value that no rotation changes."""
    return f"substr({sealed}, {HEADER_BYTES + 1})"


def altered_sql(column: str) -> str:
    """A trigger's condition: the value has changed, and not merely moved to another key."""
    old, new = f"OLD.{column}", f"NEW.{column}"
    return (
        f"({new} IS DISTINCT FROM {old} AND ({body_sql(new)} IS DISTINCT FROM {body_sql(old)} "
        f"OR substr({new}, 1, {LABEL_BYTES}) = substr({old}, 1, {LABEL_BYTES})))"
    )


def secrets() -> tuple[str, ...]:
    """The first seals, and all of them read."""
    return (*settings.TOWPATH_ENCRYPTION_KEYS, settings.SECRET_KEY)


def keys() -> list[Key]:
    return list(_ring(secrets()).values())


def key_id(label: bytes | memoryview) -> str:
    return label[len(MARK) : LABEL_BYTES].hex()


def derive(secret: str, purpose: bytes) -> bytes:
    derivation = HKDF(hashes.SHA256(), length=_KEY_BYTES, salt=None, info=b"towpath." + purpose)
    return derivation.derive(secret.encode())


def _wrap(own: bytes) -> bytes:
    key, nonce = next(iter(_ring(secrets()).values())), os.urandom(_NONCE_BYTES)
    return key.label + nonce + key.cipher.encrypt(nonce, own, None)


def _unwrap(sealed: bytes | memoryview) -> bytes:
    if (key := _ring(secrets()).get(bytes(sealed[:LABEL_BYTES]))) is None:
        raise Unreadable(
            f"Stored data is encrypted under the key {key_id(sealed)}, which this process lacks: "
            f"it has {', '.join(key.id for key in keys())}. Add the earlier key, or the earlier "
            f"{FALLBACK}, to the end of TOWPATH_ENCRYPTION_KEYS."
        )
    start = LABEL_BYTES + _NONCE_BYTES
    try:
        return key.cipher.decrypt(sealed[LABEL_BYTES:start], sealed[start:HEADER_BYTES], None)
    except InvalidTag:
        raise Unreadable(_DAMAGED) from None


@cache
def _ring(secrets: tuple[str, ...]) -> dict[bytes, Key]:
    ring: dict[bytes, Key] = {}
    for number, secret in enumerate(secrets, 1):
        label = (MARK + derive(secret, b"key-id"))[:LABEL_BYTES]
        source = FALLBACK if number == len(secrets) else f"number {number} in the list"
        ring.setdefault(label, Key(label, AESGCM(derive(secret, b"at-rest")), source))
    return ring
