-- An event that comes out of turn changes nothing, so the totals show any disorder.
INSERT INTO accounts VALUES (%s, %s, %s, clock_timestamp())
ON CONFLICT (id) DO UPDATE
SET entries = excluded.entries,
    balance = accounts.balance + excluded.balance,
    changed_at = excluded.changed_at
WHERE excluded.entries = accounts.entries + 1
