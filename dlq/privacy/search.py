"""Narrows dead letters by their masked content, among those that the actor may see."""

from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import Case, Count, Func, Q, QuerySet, When

from controlplane.accounts.models import User
from dlq import access
from dlq.models import DeadLetter
from dlq.privacy import terms
from dlq.privacy.staleness import current

MAX_WORDS = 32
_FEW = 1000
_NEWEST, _COMMON = 500, 100

Letters = QuerySet[DeadLetter]


def by_text(actor: User, letters: Letters, value: str) -> Letters:
    """Those that have every word, in any order and letter case."""
    words = terms.words(value)
    if len(words) > MAX_WORDS:
        raise ValidationError(f"Search for at most {MAX_WORDS} words.")
    if not words:
        return letters.none()
    needed, labels = [], []
    for word, following in zip(words, [*words[1:], b""], strict=True):
        if word.isalpha() and len(word) <= 20 and following and not following.isalpha():
            # A word before a number is its label, which a record may shorten: ord-1234.
            spellings = [word + b"s", *(word[: end + 1] for end in range(len(word)))]
            labels.append(Q(terms__overlap=[terms.word_term(each) for each in spellings]))
        else:
            needed.append(terms.word_term(word))
    return _matching(actor, letters, Q(*labels, terms__contains=needed))


def by_key(actor: User, letters: Letters, value: str | bytes) -> Letters:
    key = value.encode(errors="replace") if isinstance(value, str) else value
    return _having(actor, letters, terms.key_term(key))


def by_event_id(actor: User, letters: Letters, value: str) -> Letters:
    return _having(actor, letters, terms.event_id_term(value))


def by_header(actor: User, letters: Letters, value: str) -> Letters:
    """`value` is `NAME` or `NAME=VALUE`."""
    name, equals, wanted = value.partition("=")
    given = wanted.strip().encode(errors="replace") if equals else None
    return _having(actor, letters, terms.header_term(name.strip(), given))


def with_same_key(actor: User, letter: DeadLetter) -> Letters:
    """The consumer's others. A masked key has none: one that shows its key would give it away."""
    others = DeadLetter.objects.filter(consumer_id=letter.consumer_id).exclude(pk=letter.pk)
    own = DeadLetter.objects.filter(pk=letter.pk)
    if (
        letter.key_hash is None
        or not visible(actor, own).filter(terms__contains=[letter.key_hash]).exists()
    ):
        return others.none()
    return _having(actor, others, letter.key_hash)


def with_unmasked_keys(actor: User, letters: Letters) -> Letters:
    """For counting by key, where a masked one would add to the count of its unmasked twin."""
    own_key = Func("key_hash", template="array[%(expressions)s]")
    # Said plainly, the planner takes this for rare, and scans the table to find the newest few.
    is_unmasked = When(Q(key_hash=None) | Q(terms__contains=own_key), then=True)
    return visible(actor, letters).filter(Case(is_unmasked, default=False))


def visible(actor: User, letters: Letters) -> Letters:
    """Those whose derived columns the actor may see, or learn anything from."""
    if not access.reads_all(actor):
        letters = letters.filter(
            consumer__in=list(access.readable(actor).values_list("pk", flat=True))
        )
    return current(letters)


def _having(actor: User, letters: Letters, term: int) -> Letters:
    return _matching(actor, letters, Q(terms__contains=[term]))


def _matching(actor: User, letters: Letters, match: Q) -> Letters:
    """PostgreSQL takes any term for a fairly common one, and walks the table from its newest row
    until a page is full. That is right only if it is common, so the index is asked first."""
    newest = DeadLetter.objects.order_by("-pk")[:_NEWEST]
    if newest.aggregate(found=Count("pk", filter=match))["found"] >= _COMMON:
        # The index would go through every match before it gave the first.
        return visible(actor, letters).filter(match)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("set local enable_seqscan = off")
        ids = list(DeadLetter.objects.filter(match).values_list("pk", flat=True)[: _FEW + 1])
        transaction.set_rollback(True)  # The setting must not last for an outer transaction.
    letters = visible(actor, letters).filter(match)
    return letters if len(ids) > _FEW else letters.filter(pk__in=ids)
