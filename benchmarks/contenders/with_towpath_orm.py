"""The service that `towpath run` is given, writing through Django's ORM."""

import os

import django
import environ
from django.conf import settings
from django.db import models
from django.db.models import F, Func

from benchmarks.contenders.work import ORDERS, Event
from towpath import Consumer, Context
from towpath.django import DjangoDatabase

database = environ.Env.db_url_config(os.environ["TOWPATH_DATABASE_URL"])
settings.configure(DATABASES={"default": database})
django.setup()

consumer = Consumer(ORDERS["group"], database=DjangoDatabase())


class Account(models.Model):  # noqa: DJ008
    id = models.TextField(primary_key=True)
    entries = models.BigIntegerField()
    balance = models.BigIntegerField()
    changed_at = models.DateTimeField()

    class Meta:
        app_label, db_table = "bench", "accounts"


@consumer.on
def book(event: Event, ctx: Context) -> None:
    now = Func(function="clock_timestamp", output_field=models.DateTimeField())
    if event.sequence == 1:
        Account.objects.create(id=event.account_id, entries=1, balance=event.amount, changed_at=now)
    else:
        Account.objects.filter(id=event.account_id, entries=event.sequence - 1).update(
            entries=event.sequence, balance=F("balance") + event.amount, changed_at=now
        )
