"""Encryption at rest, under a key derived from the secret key."""

import os
import zlib
from functools import cache

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings

_NONCE_BYTES = 12


@cache
def _cipher() -> AESGCM:
    derivation = HKDF(hashes.SHA256(), length=32, salt=None, info=b"towpath.at-rest")
    return AESGCM(derivation.derive(settings.SECRET_KEY.encode()))


def seal(plain: bytes) -> bytes:
    """Compresses first, because PostgreSQL cannot compress ciphertext."""
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher().encrypt(nonce, zlib.compress(plain, 1), None)


def unseal(sealed: bytes | memoryview) -> bytes:
    return zlib.decompress(_cipher().decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))
