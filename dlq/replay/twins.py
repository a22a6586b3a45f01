"""A redelivery or a backfill can dead-letter one source record twice. It is replayed only once."""

from django.db import connection
from django.db.models import Q, QuerySet

from consumers.models import Consumer
from dlq.models import DeadLetter

# A topic that is made again reuses its offsets. The record's time tells the two apart, or else
# its key and size. A sort and no join: a flood of dead letters outdates a join's statistics.
_SPARE = """
    select id, is_settled from (
        select id, is_fit, row_number() over twins as place, bool_or(is_settled) over twins
        from (
            select *, true as is_fit, false as is_settled from ({fit}) fit
            union all
            select *, false, true from ({standing}) standing
        ) letter (id, topic, part, at, written_at, key_hash, size)
        where at is not null
        window twins as (
            partition by topic, part, at, written_at,
                case when written_at is null then array[key_hash, size] end
            order by is_fit, id not in (select dead_letter_id from dlq_repair), id
        )
    ) placed (id, is_fit, place, is_settled)
    where is_fit and place > 1
"""
_COLUMNS = (
    *("pk", "origin_topic", "origin_partition", "origin_offset"),
    *("written_at", "key_hash", "size"),
)
_FEW = 1000
_IN_THIS_PLAN = "Its source record is in this plan, as another dead letter."
_IN_ANOTHER = "Its source record was or is being replayed, as another dead letter."


def spare(consumer: Consumer, fit: QuerySet[DeadLetter], is_taken: Q) -> dict[str, list[int]]:
    """The ids to leave out of `fit`, by why. A repaired twin is the one sent, or else the first."""
    standing = DeadLetter.objects.filter(
        is_taken | Q(state=DeadLetter.State.RESOLVED), consumer=consumer
    )
    # Else a replay of one record would sort all that the consumer has ever had replayed.
    offsets = list(fit.values_list("origin_offset", flat=True)[: _FEW + 1])
    if len(offsets) <= _FEW:
        standing = standing.filter(origin_offset__in=[-1, *offsets])  # An empty list has no SQL.
    fit_sql, fit_params = fit.values(*_COLUMNS).query.sql_with_params()
    standing_sql, standing_params = standing.values(*_COLUMNS).query.sql_with_params()
    query = _SPARE.format(fit=fit_sql, standing=standing_sql)
    with connection.cursor() as cursor:
        cursor.execute(
            f"select is_settled, array_agg(id) from ({query}) spare group by 1",
            [*fit_params, *standing_params],
        )
        return {_IN_ANOTHER if other else _IN_THIS_PLAN: ids for other, ids in cursor.fetchall()}
