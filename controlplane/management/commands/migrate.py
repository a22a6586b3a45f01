import time
from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from controlplane.serving import schema


class Command(migrate.Command):
    """Runs take turns, so each of several replicas may migrate as it starts."""

    def handle(self, *args: Any, **options: Any) -> None:
        if not _ask("pg_try_advisory_lock"):
            self.stdout.write("Waiting for another migrate to finish.")
            # Not a blocking call: building an index concurrently would wait for it in turn.
            while not _ask("pg_try_advisory_lock"):
                time.sleep(0.5)
        try:
            schema.pending()
            super().handle(*args, **options)
        finally:
            if connection.is_usable():
                _ask("pg_advisory_unlock")


def _ask(function: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"select {function}(hashtext('towpath migrate'))")
        return bool(cursor.fetchone()[0])
