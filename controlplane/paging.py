"""Paging by key, for the API and the pages: a late page costs what the first does."""

import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request

Row = TypeVar("Row", bound=Model)


class NewestFirst(CursorPagination):
    ordering = "-pk"
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 500

    def get_page_size(self, request: Request) -> int | None:
        if not re.fullmatch(r"[1-9][0-9]{0,8}", request.query_params.get("limit", "1")):
            raise ValidationError({"limit": f"Give a number from 1 to {self.max_page_size}."})
        return super().get_page_size(request)

    def decode_cursor(self, request: Request) -> Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and not re.fullmatch(r"[0-9]{1,18}", str(cursor.position or 0)):
            raise NotFound(self.invalid_cursor_message)
        return cursor


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    older: str | None
    newer: str | None


def page_of(rows: QuerySet[Row], request: HttpRequest) -> Page[Row]:
    pager = NewestFirst()
    try:
        found = pager.paginate_queryset(rows, Request(request)) or []
    except (NotFound, ValidationError) as error:
        raise Http404 from error
    return Page(found, pager.get_next_link(), pager.get_previous_link())


def listing(request: HttpRequest, filterset: Any, rows: QuerySet[Row]) -> dict[str, Any]:
    """A list page's context. A filter that cannot be read matches nothing, rather than all."""
    filters = filterset(request.GET, rows, request=request)
    matching = filters.qs if filters.is_valid() else rows.none()
    return {"filters": filters.form, "page": page_of(matching, request)}
