"""A service's own database, with an effect that shows every repeat and every reordering."""

import psycopg

from towpath.runtime.facilities import set_up
from towpath.stores import schema
from towpath.stores.postgres import Postgres

BOOK = "INSERT INTO entries (account, number) VALUES (%s, %s)"
INBOX = {"effect": "database", "idempotency": {"strategy": "inbox"}}


def ordered(**ordering):
    return INBOX | {"ordering": {"key": "account", "sequenceField": "number", **ordering}}


def event(number, account="a", **more):
    return {"eventId": f"{account}{number}", "account": account, "number": number, **more}


def book(event, ctx):
    return ctx.db.execute(BOOK, (event["account"], event["number"]))


class Bank:
    def __init__(self, postgres):
        self.url = postgres.create_database()
        self.query("CREATE TABLE entries (id serial, account text, number int)")
        set_up(schema.migrate(database := Postgres(self.url)))
        database.close()

    def query(self, sql, *parameters):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def entries(self, account="a"):
        rows = self.query("SELECT number FROM entries WHERE account = %s ORDER BY id", account)
        return [number for (number,) in rows]

    def count(self, table):
        return self.query(f"SELECT count(*) FROM {table}")[0][0]
