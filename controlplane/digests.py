import hashlib
import json

from django.utils.crypto import salted_hmac


def digest_of(data: object) -> str:
    """The SHA-256 of JSON data in canonical form: sorted keys, no spaces, ASCII."""
    canonical = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def keyed_digest_of(data: object) -> str:
    """For data that may hold a secret or a payload: a copy of the database cannot test guesses."""
    return salted_hmac(__name__, digest_of(data), algorithm="sha256").hexdigest()
