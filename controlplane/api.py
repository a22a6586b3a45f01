"""What the API's views share."""

from typing import Any, TypeVar

from django.db.models import Model
from rest_framework import mixins, serializers, viewsets
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.accounts.authentication import actor_of
from controlplane.accounts.models import User

Row = TypeVar("Row", bound=Model)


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


class Resource(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Row]):
    """Lists and shows rows. Subclasses change them only by calling services."""

    content_negotiation_class = OnlyJson
    lookup_value_regex = r"[^/\x00]+"

    @property
    def actor(self) -> User:
        return actor_of(self.request)

    def show(self, row: Row, status: int = 200) -> Response:
        return Response(self.get_serializer(self.get_queryset().get(pk=row.pk)).data, status)


def name_of(**options: Any) -> serializers.CharField:
    """A related row, shown as its name."""
    return serializers.CharField(read_only=True, **options)
