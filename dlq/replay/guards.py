"""What keeps a plan's items as they were approved, whatever code asks the database."""

import pgtrigger

from controlplane.encryption import altered_sql

ITEM = [
    pgtrigger.Protect(name="item_is_kept", operation=pgtrigger.Delete),
    # Every number below the total is taken, and none is given up, so this leaves no room.
    pgtrigger.Trigger(
        name="plan_is_full",
        when=pgtrigger.After,
        operation=pgtrigger.Insert,
        level=pgtrigger.Statement,
        referencing=pgtrigger.Referencing(new="added"),  # type: ignore[no-untyped-call]
        func="""
            IF EXISTS (
                SELECT FROM added JOIN dlq_replay replay ON replay.id = added.replay_id
                WHERE added.number NOT BETWEEN 0 AND replay.total - 1
            ) THEN RAISE EXCEPTION 'plan_is_full'; END IF;
            RETURN NULL;
        """,
    ),
    pgtrigger.Trigger(
        name="repair_is_frozen",
        when=pgtrigger.Before,
        operation=pgtrigger.Update,
        condition=pgtrigger.Condition(altered_sql("sealed_repair")),
        func="""
            IF NEW.sealed_repair IS NOT NULL OR NOT EXISTS (
                SELECT FROM dlq_deadletter WHERE id = NEW.dead_letter_id AND purged_at IS NOT NULL
            ) THEN RAISE EXCEPTION 'repair_is_frozen'; END IF;
            RETURN NEW;
        """,
    ),
]
