"""A Django service, as its own project in its own process."""

import subprocess
import sys

from tests.support import until
from tests.towpath.bank import INBOX, event

SETTINGS = """
import environ
DATABASES = {{"default": environ.Env.db_url_config({url!r})}}
INSTALLED_APPS = ["towpath.django"]
"""
SERVICE = """
    import django
    django.setup()
    from django.db import DatabaseError, models
    from towpath.django import DjangoDatabase

    class Entry(models.Model):
        account = models.TextField()
        number = models.IntegerField()

        class Meta:
            app_label, db_table = "bank", "entries"

    consumer = Consumer(consumer.name, database=DjangoDatabase())

    @consumer.on()
    def handle(event, ctx):
        Entry.objects.create(account=event["account"], number=event["number"])
        if event["number"] == 45:
            raise Reject
        if event["number"] == 70:
            try:
                Entry.objects.create(number=2**40)
            except DatabaseError:
                pass
"""


def test_applied_once_orm_writes_share_the_claims_transaction(rig, bank):
    bank.query("DROP TABLE towpath_inbox, towpath_keys, towpath_parked, towpath_schema")
    (rig.folder / "settings.py").write_text(SETTINGS.format(url=bank.url))
    migrate = [sys.executable, "-m", "django", "migrate", "--settings", "settings"]
    subprocess.run(migrate, cwd=rig.folder, check=True)
    rig.define(**INBOX)
    rig.send([event(n) for n in range(100)])
    rig.spawn(SERVICE, DJANGO_SETTINGS_MODULE="settings")
    rig.await_commit(100)
    others = "datname = current_database() AND pid <> pg_backend_pid()"
    assert bank.query(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    rig.send([event(3), event(100)])
    until(lambda: rig.committed() == 102)
    assert bank.entries() == [n for n in range(101) if n not in (45, 70)]
    assert len(rig.dead_letters()) == 2
