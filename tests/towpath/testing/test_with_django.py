"""The kit in a Django project's own tests."""

import pytest
from django.db import connection, transaction

from tests.towpath.bank import INBOX, event
from towpath import Consumer
from towpath.django import DjangoDatabase
from towpath.errors import SetupError
from towpath.testing import Harness, UnsafeHandler, assert_crash_safe


def check_mail_sent_on_commit():
    consumer, mails = Consumer("mailer", database=DjangoDatabase()), []
    consumer.on(lambda event, ctx: transaction.on_commit(lambda: mails.append(event["number"])))
    with Harness(consumer, INBOX | {"topic": "t"}) as harness:
        harness.send(event(1))
        assert_crash_safe(harness, observe=lambda: mails, reset=mails.clear)


@pytest.mark.django_db(transaction=True)
def test_work_that_is_left_until_after_the_commit_is_reported_as_lost():
    try:
        with pytest.raises(UnsafeHandler, match=r"the database commit .* came out as \[\]"):
            check_mail_sent_on_commit()
    finally:
        with connection.cursor() as cursor:
            cursor.execute("DROP TABLE towpath_parked, towpath_keys, towpath_inbox, towpath_schema")


@pytest.mark.django_db
def test_crashes_are_not_checked_inside_a_transaction_that_never_commits():
    with pytest.raises(SetupError, match="transaction=True"):
        check_mail_sent_on_commit()
