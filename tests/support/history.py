"""Lets Django empty the database between tests, which the audit log otherwise refuses."""

import pgtrigger
import pytest
from django.db.backends.postgresql.operations import DatabaseOperations


@pytest.fixture(scope="session", autouse=True)
def _history_can_be_flushed():
    flush = DatabaseOperations.execute_sql_flush

    def unguarded(self, statements):
        with pgtrigger.ignore("audit.AuditEvent:never_emptied"):
            flush(self, statements)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DatabaseOperations, "execute_sql_flush", unguarded)
        yield
