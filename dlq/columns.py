"""Fits what a record says of itself into a column."""


def label(text: str | None) -> str:
    """PostgreSQL's text holds neither NUL nor half of a surrogate pair."""
    if not text:
        return ""
    return text[:255].replace("\x00", "\ufffd").encode(errors="replace").decode()


def number(value: int | None) -> int | None:
    """A count or a coordinate. One that cannot be true is unknown."""
    return value if value is not None and 0 <= value < 2**63 else None
