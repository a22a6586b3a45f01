INSERT INTO accounts
SELECT id, count(*), sum(amount), clock_timestamp()
FROM unnest(%b::text[], %b::bigint[]) AS events (id, amount)
GROUP BY id
ON CONFLICT (id) DO UPDATE
SET entries = accounts.entries + excluded.entries,
    balance = accounts.balance + excluded.balance,
    changed_at = excluded.changed_at
