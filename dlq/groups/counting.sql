-- The body of a trigger that runs once for each statement on dead letters. `changes` has a row
-- with sign 1 for each dead letter as it now is, and one with sign -1 for each as it was.
-- A statement that changes nothing counted writes nothing, and so takes no lock.

WITH changes AS ({changes}),
by_state AS (
    SELECT consumer_id, state, sum(sign) AS letters FROM changes GROUP BY 1, 2 HAVING sum(sign) <> 0
),
states AS (
    INSERT INTO dlq_statecount AS counted (consumer_id, state, letters) SELECT * FROM by_state
    ON CONFLICT (consumer_id, state) DO UPDATE SET letters = counted.letters + excluded.letters
),
consumers AS (
    UPDATE consumers_consumer SET open_dead_letters = open_dead_letters + letters
    FROM by_state WHERE id = consumer_id AND state = 'open'
),
by_facet AS (
    SELECT group_id, facet, value, sum(sign) AS letters
    FROM changes, LATERAL (
        VALUES
            ('key', key_hash::text),
            ('event-type', nullif(event_type, '')),
            ('hour', to_char(failed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24'))
    ) AS facets (facet, value)
    WHERE group_id IS NOT NULL AND value IS NOT NULL
    GROUP BY 1, 2, 3 HAVING sum(sign) <> 0
),
tallies AS (
    INSERT INTO dlq_tally AS counted (group_id, facet, value, letters) SELECT * FROM by_facet
    ON CONFLICT (group_id, facet, value) DO UPDATE SET letters = counted.letters + excluded.letters
    RETURNING id, group_id, facet, value, letters
),
-- A tally began if it now holds just what was added, and ended if it holds nothing.
by_key AS (
    SELECT group_id, sum((after = added)::int - (after = 0)::int) AS keys
    FROM (
        SELECT group_id, sum(after) AS after, sum(added) AS added FROM (
            SELECT group_id, value, letters AS after, 0 AS added FROM tallies WHERE facet = 'key'
            UNION ALL SELECT group_id, value, 0, letters FROM by_facet WHERE facet = 'key'
        ) AS sides GROUP BY group_id, value
    ) AS keys GROUP BY 1
),
by_group AS (
    SELECT
        group_id,
        sum(sign) AS total,
        sum(sign * (state = 'open')::int) AS open,
        sum(sign * (state IN ('open', 'in-replay'))::int) AS waiting,
        sum(sign * (purged_at IS NULL)::int) AS kept,
        sum(sign * extract(epoch FROM failed_at)) AS times
    FROM changes GROUP BY 1
),
groups AS (
    UPDATE dlq_failuregroup AS g SET
        total = g.total + change.total,
        open = g.open + change.open,
        waiting = g.waiting + change.waiting,
        kept = g.kept + change.kept,
        keys = g.keys + coalesce(by_key.keys, 0),
        message = CASE WHEN g.kept + change.kept = 0 THEN '' ELSE g.message END,
        first_seen = coalesce(
            (SELECT min(failed_at) FROM dlq_deadletter WHERE group_id = g.id), g.first_seen
        ),
        last_seen = coalesce(
            (SELECT max(failed_at) FROM dlq_deadletter WHERE group_id = g.id), g.last_seen
        ),
        came_back_at = CASE
            WHEN g.waiting + change.waiting = 0 THEN NULL
            WHEN TG_OP = 'INSERT' AND g.total > 0 AND g.waiting = 0 THEN clock_timestamp()
            ELSE g.came_back_at
        END
    FROM by_group AS change LEFT JOIN by_key USING (group_id)
    WHERE g.id = change.group_id AND (
        change.total, change.open, change.waiting, change.kept, change.times,
        coalesce(by_key.keys, 0)
    ) <> (0, 0, 0, 0, 0, 0)
)
SELECT array_agg(id) INTO emptied FROM tallies WHERE letters = 0;

DELETE FROM dlq_tally WHERE id = ANY (emptied);
RETURN NULL;
