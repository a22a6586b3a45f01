"""The triggers that keep every count of dead letters true, whichever code writes them.

Whoever changes a dead letter's state, group, key, event type or purge holds its consumer's lock.
All the counts belong to one consumer, so writers then cannot deadlock over them.
"""

from importlib.resources import files

import pgtrigger

_BODY = files(__package__).joinpath("counting.sql").read_text()
_COUNTED = "consumer_id, state, group_id, key_hash, event_type, failed_at, purged_at"


def _trigger(name: str, operation: pgtrigger.Operation, **tables: str) -> pgtrigger.Trigger:
    changes = " UNION ALL ".join(
        f"SELECT {_COUNTED}, {1 if side == 'new' else -1} AS sign FROM {table}"
        for side, table in tables.items()
    )
    # pgtrigger joins the lines, after which a comment would swallow the rest.
    lines = [line for line in _BODY.splitlines() if not line.startswith("--")]
    return pgtrigger.Trigger(
        name=name,
        level=pgtrigger.Statement,
        when=pgtrigger.After,
        operation=operation,
        referencing=pgtrigger.Referencing(**tables),  # type: ignore[no-untyped-call]
        declare=[("emptied", "bigint[]")],
        func="\n".join(lines).format(changes=changes),
    )


COUNTING = [
    _trigger("count_stored", pgtrigger.Insert, new="stored"),
    _trigger("count_changed", pgtrigger.Update, old="earlier", new="stored"),
]
