from django.db.models.expressions import RawSQL


def any_of(numbers: list[int]) -> RawSQL:
    """One parameter in place of thousands, which would take longer to bind than to run."""
    return RawSQL("SELECT unnest(%s::bigint[])", [numbers])
