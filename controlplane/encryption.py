"""Encryption at rest and keyed hashes, each under its own key derived from the secret key."""

import os
import zlib
from functools import cache
from hashlib import blake2b

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

_KEY_VERSION = b"\x01"
"""Sealed bytes start with it, then have the nonce and the ciphertext."""
_NONCE_BYTES = 12


def seal(plain: bytes) -> bytes:
    """Compresses first, because PostgreSQL cannot compress ciphertext."""
    nonce = os.urandom(_NONCE_BYTES)
    # Setting up a compressor costs more than a short text could save.
    packed = b"z" + zlib.compress(plain, 1) if len(plain) > 512 else b"=" + plain
    return _KEY_VERSION + nonce + _cipher(_KEY_VERSION).encrypt(nonce, packed, None)


def unseal(sealed: bytes | memoryview) -> bytes:
    version, nonce, body = sealed[:1], sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
    packed = _cipher(bytes(version)).decrypt(nonce, body, None)
    return zlib.decompress(packed[1:]) if packed.startswith(b"z") else packed[1:]


def keyed_hash(data: bytes) -> int:
    """A `bigint` that is equal for equal data, and that a copy of the database cannot look up."""
    hasher = _hasher().copy()
    hasher.update(data)
    return int.from_bytes(hasher.digest(), signed=True)


@cache
def _cipher(version: bytes) -> AESGCM:
    return AESGCM(_derive(b"at-rest." + version))


@cache
def _hasher() -> blake2b:
    return blake2b(key=_derive(b"lookup"), digest_size=8)


def _derive(purpose: bytes) -> bytes:
    derivation = HKDF(hashes.SHA256(), length=32, salt=None, info=b"towpath." + purpose)
    return derivation.derive(settings.SECRET_KEY.encode())
