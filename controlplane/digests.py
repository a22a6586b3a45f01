import hashlib
import json


def digest_of(data: object) -> str:
    """The SHA-256 of JSON data in canonical form: sorted keys, no spaces, ASCII."""
    canonical = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
