"""One parameter in place of thousands, which would take longer to bind than to run."""

from django.db.models import BooleanField, F, Func, Q
from django.db.models.expressions import RawSQL


def any_of(numbers: list[int]) -> RawSQL:
    """For rows that an index finds by them."""
    return RawSQL("SELECT unnest(%s::bigint[])", [numbers])


def is_among(ids: list[int]) -> Q:
    """For a test of every row. PostgreSQL hashes an array of any size, and a subquery only while
    it fits in `work_mem`."""
    sides = F("pk"), RawSQL("%s::bigint[]", [ids])
    return Q(Func(*sides, function="", arg_joiner=" = ANY ", output_field=BooleanField()))
