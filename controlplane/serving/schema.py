"""No process works on a database whose tables are not those of its release."""

import logging
import time

from django.core.management.base import CommandError
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from controlplane.serving.logs import describe

logger = logging.getLogger(__name__)


def pending() -> int:
    """How many migrations are still to run. It refuses a database that has any we do not know."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    known = {*loader.disk_migrations}
    known.update(*(migration.replaces for migration in loader.disk_migrations.values()))
    unknown = [key for key in loader.applied_migrations if key not in known]
    if ours := sorted(key for key in unknown if key[0] in loader.migrated_apps):
        raise CommandError(
            f"Another release of Towpath has migrated this database ({'.'.join(ours[-1])}). "
            "Run that release, or restore the backup from before the upgrade."
        )
    return len(executor.migration_plan(loader.graph.leaf_nodes()))


def wait_until_current() -> None:
    said = ""
    while obstacle := _obstacle():
        if obstacle != said:
            logger.warning("%s", said := obstacle)
        time.sleep(2)


def _obstacle() -> str:
    try:
        count = pending()
    except OperationalError as error:
        return f"Waiting for PostgreSQL. {describe(error)}"
    finally:
        connection.close()
    return f"Waiting for `towpath-server migrate`. Migrations to run: {count}." if count else ""
