"""A process with the wrong keys does not start, since it would seal what no other can read."""

from contextlib import suppress

from django.db import Error, connection

from controlplane.encryption import Unreadable
from controlplane.keys.search import search_key


def require_keys() -> None:
    """A database that is down or not yet migrated stops nobody."""
    try:
        with suppress(Error):
            search_key()
    except Unreadable as error:
        raise SystemExit(str(error)) from None
    finally:
        connection.close()
