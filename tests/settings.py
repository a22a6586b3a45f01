"""The product's settings with placeholders, for pytest, mypy and makemigrations."""

import os
from pathlib import Path
from unittest.mock import patch

_PLACEHOLDERS = {
    "DATABASE_URL": "postgres:///towpath",
    "CELERY_BROKER_URL": "memory://",
    "TOWPATH_SECRET_KEY": "only-for-tests-" * 4,
    "TOWPATH_URL": "http://localhost:8000",
    "TOWPATH_DEMO": "0",
    "TOWPATH_LOG_FORMAT": "plain",
}

# Only while importing: the processes that tests start must not inherit them.
with patch.dict(os.environ, _PLACEHOLDERS):
    from controlplane.settings import *  # noqa: F403

# No server is there. The `postgres` fixture gives tests the address of their own.
DATABASES["default"]["HOST"] = str(Path(__file__).parent / "no-server")  # noqa: F405
# One process runs every test, so their requests would all add up.
TOWPATH_RATES = dict.fromkeys(TOWPATH_RATES, 0)  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
