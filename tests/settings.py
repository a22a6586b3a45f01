"""The product's settings with placeholders, for pytest, mypy and makemigrations."""

import os
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

# No server is there. The `postgres` fixture gives tests the address of their own.
_NOWHERE = quote(str(Path(__file__).parent / "no-server"), safe="")
_PLACEHOLDERS = {
    "DATABASE_URL": f"postgres://{_NOWHERE}/towpath",
    "CELERY_BROKER_URL": "memory://",
    "TOWPATH_SECRET_KEY": "only-for-tests",
    "TOWPATH_URL": "http://localhost:8000",
    "TOWPATH_DEMO": "0",
}

# Only while importing: the processes that tests start must not inherit them.
with patch.dict(os.environ, _PLACEHOLDERS):
    from controlplane.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
