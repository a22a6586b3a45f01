"""The bank's service, writing through Django's ORM."""

import os
from pathlib import Path

import django
import environ
from django.conf import settings
from django.db import models
from django.db.models import F

from tests.chaos.books import FACTOR, MODULUS
from tests.chaos.service import AccountEvent, check, ledger
from towpath import Consumer
from towpath.django import DjangoDatabase

database = environ.Env.db_url_config(os.environ["TOWPATH_DATABASE_URL"])
settings.configure(DATABASES={"default": database})
django.setup()

orm = Consumer(Path.cwd().name, database=DjangoDatabase())
orm.on_start(ledger.open)


class Account(models.Model):  # noqa: DJ008
    id = models.TextField(primary_key=True)
    entries = models.BigIntegerField()
    balance = models.BigIntegerField()
    fold = models.BigIntegerField()

    class Meta:
        app_label, db_table = "bank", "accounts"


@orm.on
def book(event: AccountEvent, ctx):
    Account.objects.filter(id=event.account).update(
        entries=F("entries") + 1,
        balance=F("balance") + event.amount,
        fold=(F("fold") * FACTOR + event.sequence) % MODULUS,
    )
    check(event, ctx)
