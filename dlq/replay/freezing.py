"""Writes a plan's items, and works out its digest. No record passes through Python."""

from django.db import connection

from controlplane.digests import digest_of
from controlplane.encryption import body_sql
from dlq.models import Replay
from dlq.replay.drafts import Letters

# The origin's order is a key's order, also for a record that has failed more than once.
_FREEZE = """
    insert into dlq_replayitem (replay_id, number, dead_letter_id, sealed_repair, is_live, outcome)
    select %s, row_number() over (order by topic, part, place, letter.id) - 1, letter.id,
        repair.sealed_value, true, ''
    from ({letters}) letter (id, topic, part, place)
    left join dlq_repair repair on repair.dead_letter_id = letter.id
"""

# An id stands for bytes, since the database refuses to change a dead letter's. Whether they are
# the copy's or the original's is hashed beside it. One that is open although `holding` has passed
# it was closed at the time, and nothing guards it.
_IS_FIT = """letter.is_whole and letter.state = case
    when item.number < %(held)s then 'in-replay' else 'open' end"""
_HASH = f"""
    select encode(sha256(string_agg(hash, '' order by chunk)), 'hex'), bool_and(is_fit) from (
        select item.number / 10000 as chunk, sha256(convert_to(string_agg(
            concat_ws(
                ' ', item.number, letter.id, letter.sealed_original is null,
                letter.origin_partition, sha256({body_sql("item.sealed_repair")})
            ), ',' order by item.number
        ), 'UTF8')) as hash, bool_and({_IS_FIT}) as is_fit
        from dlq_replayitem item join dlq_deadletter letter on letter.id = item.dead_letter_id
        where item.replay_id = %(replay)s
        group by 1
    ) chunks
"""


def freeze(replay: Replay, letters: Letters) -> int:
    """Gives an unsaved replay its id and its items, and says how many. They come first because
    its approval needs their digest; foreign keys are checked at the commit."""
    columns = letters.values("pk", "origin_topic", "origin_partition", "origin_offset")
    sql, params = columns.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute("select nextval(pg_get_serial_sequence('dlq_replay', 'id'))")
        [replay.pk] = cursor.fetchone()
        cursor.execute(_FREEZE.format(letters=sql), [replay.pk, *params])
        return int(cursor.rowcount)


def digest(replay: Replay) -> str | None:
    """None once a record can no longer be sent as it was planned."""
    with connection.cursor() as cursor:
        cursor.execute(_HASH, {"replay": replay.pk, "held": replay.held})
        records, is_fit = cursor.fetchone()
    if not is_fit:
        return None
    consumer = replay.consumer
    terms = [replay.target, replay.to_origin, replay.total, replay.rate, replay.canary]
    return digest_of([consumer.cluster.name, consumer.name, *terms, records])
