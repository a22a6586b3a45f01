from itertools import islice, product
from string import ascii_lowercase
from unittest.mock import patch

from dlq.groups import assigning
from dlq.models import Action, DeadLetter, FailureGroup
from dlq.privacy.projection import refresh
from dlq.records import Record
from tests.dlq.groups.causes import spring_letters
from tests.dlq.letters import stamp, store, store_all


def words(number):
    return [
        "z" + "".join(letters) for letters in islice(product(ascii_lowercase, repeat=3), number)
    ]


def failures(**fields):
    [(field, values)] = fields.items()
    return [Record(None, b"{}", stamp(**{field: value})) for value in values]


def test_100_000_dead_letters_from_12_causes_make_12_groups(world):
    consumer = world.approved()
    store_all(consumer, spring_letters(100_000))
    assert sorted(FailureGroup.objects.values_list("total", flat=True)) == [8333] * 8 + [8334] * 4
    assert FailureGroup.objects.filter(frame="com.shop.Refunds.load", message="Order * not found")
    assert not DeadLetter.objects.filter(error_class__contains="ListenerExecution").exists()


def test_consumers_do_not_share_a_group(world):
    assert store(world.approved()).group != store(world.approved()).group


def test_messages_that_defeat_the_template_fall_back_to_class_and_frame(world):
    consumer, names = world.approved(), words(100)
    for batch in (names[:15], names[15:60], names[60:], names[:1]):
        store_all(consumer, failures(error_message=batch))
    assert FailureGroup.objects.count() == assigning.MOST_MESSAGES + 1
    rest = FailureGroup.objects.get(message=assigning.MANY_MESSAGES)
    assert (rest.error_class, rest.total) == ("KeyError", 80)
    assert FailureGroup.objects.get(message=names[0]).total == 2


@patch("dlq.groups.assigning.MOST_GROUPS", 5)
def test_classes_without_end_share_one_last_group(world):
    consumer, names = world.approved(), words(30)
    for batch in (names[:10], names[10:]):
        store_all(consumer, failures(error_class=batch))
    assert sorted(FailureGroup.objects.values_list("total", flat=True)) == [1] * 5 + [25]


def test_a_new_mask_regroups_and_keeps_assignee_and_notes_but_not_the_value(world):
    consumer = world.approved()
    for name in words(assigning.MOST_MESSAGES):
        store(consumer, f'{{"town": "{name}"}}'.encode(), f"No depot in {name}")
    old = FailureGroup.objects.get(message="No depot in zaaa")
    FailureGroup.objects.filter(pk=old.pk).update(assignee=world.owner)
    note = Action.objects.create(verb="note", actor=world.owner, group=old)

    world.revise(consumer, mask=["town"])
    consumer.refresh_from_db()
    refresh(consumer, DeadLetter.objects.all())

    group = FailureGroup.objects.get()
    assert (group.message, group.assignee) == ("No depot in *", world.owner)
    assert (group.total, group.open, group.keys) == (20, 20, 1)
    assert Action.objects.get(pk=note.pk).group == group
