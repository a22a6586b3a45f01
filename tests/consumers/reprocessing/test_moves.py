import pytest
from hypothesis import given
from hypothesis import strategies as st

from consumers.reprocessing.meaning import of_repeating
from consumers.reprocessing.moves import Move
from controlplane.errors import Conflict
from towpath.definition import Definition

offsets = st.integers(0, 12)
DAY = 86_400


@given(st.none() | offsets, offsets, st.none() | offsets, offsets, offsets, st.booleans())
def test_what_was_approved_is_what_runs_wherever_the_group_and_the_log_have_got_to(
    present, new, committed, start, length, follows_start
):
    planned = Move("orders", 0, present, new, 0, 12)
    if new == present:
        return
    try:
        done = planned.carried_out(committed, start, start + length, follows_start=follows_start)
    except Conflict:
        return
    skipped = set(range(done.new - done.skips, done.new))
    assert skipped <= set(range(new - planned.skips, new))
    assert not done.repeats or (planned.is_back and done.new >= new)


def test_a_move_back_to_the_earliest_offset_follows_retention_and_no_other_does():
    planned = Move("orders", 0, 9, 2, 2, 12)
    assert planned.carried_out(10, 5, 12, follows_start=True).new == 5
    with pytest.raises(Conflict, match="deleted 3 records"):
        planned.carried_out(10, 5, 12, follows_start=False)


@pytest.mark.parametrize(
    ("idempotency", "age", "tone", "words"),
    [
        ({}, 1, "bad", "no idempotency"),
        ({"strategy": "inbox"}, 34 * DAY, "good", "only missing effects"),
        ({"strategy": "inbox"}, 36 * DAY, "bad", "has forgotten"),
        ({"strategy": "inbox"}, 35 * DAY - 60, "warn", "may forget the oldest record in 1 min"),
        ({"strategy": "inbox"}, None, "warn", "unknown"),
        ({"processedMessageTable": True}, 1, "good", "remembers 35 days"),
        ({"strategy": "version"}, 99 * DAY, "good", "stale"),
        ({"strategy": "idempotency-key"}, 1, "warn", "forgotten a key"),
    ],
)
def test_a_preview_says_what_repeating_means(idempotency, age, tone, words):
    data = {
        "name": "payouts",
        "topic": "orders",
        "groupId": "payouts",
        "effect": "database",
        "idempotency": idempotency,
    }
    note = of_repeating(Definition.model_validate(data), age, 3600)
    assert note.tone == tone
    assert words in note.text
