"""What the API's views share."""

from functools import partial
from typing import Any, TypeVar

from django.db.models import Model
from django.http import QueryDict
from django_filters import BooleanFilter
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.plumbing import get_lib_doc_excludes
from rest_framework import mixins, serializers, viewsets
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User
from controlplane.idempotency import keys
from controlplane.openapi import AutoSchema

Row = TypeVar("Row", bound=Model)

_FLAGS = ("true", "false", "True", "False")


class Input(serializers.Serializer[Any]):
    """A request's body. A misspelt key is refused, since ignoring it could widen the request."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            hint = f"Unknown field. Known are: {', '.join(self.fields)}."
            raise serializers.ValidationError({key: [hint] for key in sorted(unknown)})
        return super().to_internal_value(data)

    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        serializer = cls(data=request.data, partial=request.method == "PATCH")
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)


class Named(serializers.SlugRelatedField[Any]):
    """A related row, given by its name."""

    def __init__(self, model: type[Model], field: str = "name", **options: Any) -> None:
        super().__init__(slug_field=field, queryset=model._default_manager.all(), **options)

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(serializers.CharField().run_validation(data))


class OnlyJson(DefaultContentNegotiation):
    """Leaves `?format=` free to be a filter."""

    def filter_renderers(self, renderers: Any, format: str) -> Any:
        return renderers


class Filters(DjangoFilterBackend):  # type: ignore[misc]
    """django-filter would read `?active=yes` as no filter at all."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        filterset = self.get_filterset_class(view, queryset)
        for name, each in getattr(filterset, "base_filters", {}).items():
            is_flag = isinstance(each, BooleanFilter)
            if is_flag and request.query_params.get(name, "true") not in _FLAGS:
                raise serializers.ValidationError({name: "Give true or false."})
        return super().filter_queryset(request, queryset, view)


class Endpoint(viewsets.GenericViewSet[Row]):
    """Refuses a query that it would not act on, and takes an idempotency key where it creates."""

    content_negotiation_class = OnlyJson
    lookup_value_regex = r"[^/\x00]+"
    filter_backends = [Filters]
    creates = False
    """For an `@action` that makes something, as `create` does."""

    @property
    def actor(self) -> User:
        return actor_of(self.request)

    @property
    def takes_key(self) -> bool:
        return self.action == "create" or (self.creates and self.request.method == "POST")

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if not (handler := getattr(self, self.action or "", None)):
            return
        if request.query_params:
            described = getattr(handler, "kwargs", {}).get("schema", AutoSchema)()
            described.view, described.method = self, request.method
            _check_query(request.query_params, described.query_names())
        if self.takes_key:
            self.post = partial(keys.once, handler)


def _check_query(query: QueryDict, known: list[str]) -> None:
    """Whatever was ignored here would widen the answer."""
    errors = {}
    for name, values in query.lists():
        if name not in known:
            errors[name] = f"Unknown filter. Known are: {', '.join(known) or 'none, here'}."
        elif len(set(values)) > 1:
            errors[name] = "Give it one value."
        elif not values[0].strip():
            errors[name] = "Give it a value, or leave it out."
    if errors:
        raise serializers.ValidationError(errors)


class Resource(mixins.ListModelMixin, mixins.RetrieveModelMixin, Endpoint[Row]):
    """Lists and shows rows. Subclasses change them only by calling services."""

    def show(self, row: Row, status: int = 200) -> Response:
        return Response(self.get_serializer(self.get_queryset().get(pk=row.pk)).data, status)


def plumbing() -> list[type]:
    """The classes whose docstrings are not for the OpenAPI document."""
    return [*get_lib_doc_excludes(), Input, Endpoint, Resource]  # type: ignore[no-untyped-call]


def name_of(**options: Any) -> serializers.CharField:
    """A related row, shown as its name."""
    return serializers.CharField(read_only=True, **options)
