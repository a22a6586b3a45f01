"""What the OpenAPI document says of every operation. It is also what tells a known query
parameter from an unknown one, so the two cannot differ."""

from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter

from controlplane.audit.middleware import TICKET_HEADER
from controlplane.idempotency import keys

_ERROR = {
    "type": "object",
    "required": ["type", "errors"],
    "properties": {
        "type": {"type": "string", "enum": ["validation_error", "client_error", "server_error"]},
        "errors": {
            "type": "array",
            "minItems": 1,
            "items": {
                "type": "object",
                "required": ["code", "detail", "attr"],
                "properties": {
                    "code": {"type": "string", "description": "For programs."},
                    "detail": {"type": "string", "description": "For people."},
                    "attr": {"type": "string", "nullable": True, "description": "The field."},
                },
            },
        },
    },
}
_ANY_REQUEST = {
    "400": "A field, filter or header is wrong or unknown. `attr` names it.",
    "401": "There is no valid token or session.",
    "403": "You may not. `detail` names the role or the scope that is needed.",
    "404": "There is no such thing.",
    "429": "Too many requests. Wait for `Retry-After` seconds.",
    "500": "A fault in Towpath. Its log has the answer's `X-Request-ID`.",
}
_ANY_WRITE = {
    "409": "The state of things does not allow it.",
    "413": "The body is too large.",
    "415": "The body is not `application/json`.",
}
_WITH_KEY = {"422": f"The `{keys.HEADER}` was used for a different request."}

_KEY = OpenApiParameter(
    keys.HEADER,
    location="header",
    pattern=keys.PATTERN,
    description="Repeated within a day with the same body, it gives the first answer again.",
)
_TICKET = OpenApiParameter(TICKET_HEADER, location="header", description="For the audit log.")


class AutoSchema(openapi.AutoSchema):
    view: Any

    def get_override_parameters(self) -> list[Any]:
        if self.method == "GET":
            return []
        return [_KEY, _TICKET] if getattr(self.view, "takes_key", False) else [_TICKET]

    def get_filter_backends(self) -> list[Any]:
        return self.view.filter_backends if getattr(self.view, "action", None) == "list" else []

    def query_names(self) -> list[str]:
        """Of the request that the view is serving."""
        names: list[str] = []
        for declared in self.get_override_parameters():
            if not isinstance(declared, OpenApiParameter):
                names += declared().fields
            elif declared.location == OpenApiParameter.QUERY:
                names.append(declared.name)
        for backend in self.get_filter_backends():
            if filterset := backend().get_filterset_class(self.view, self.view.queryset):
                names += filterset.base_filters
        if self.view.action == "list" and (pager := self.view.paginator):
            names += (pager.cursor_query_param, pager.page_size_query_param)
        return names


def describe_errors(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """A postprocessing hook."""
    result["components"]["schemas"]["Error"] = _ERROR
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    result["components"]["responses"] = {
        f"Error{status}": {"description": meaning, "content": content}
        for status, meaning in (_ANY_REQUEST | _ANY_WRITE | _WITH_KEY).items()
    }
    for operations in result["paths"].values():
        for method, operation in operations.items():
            statuses = [*_ANY_REQUEST, *(_ANY_WRITE if method != "get" else ())]
            if any(each["name"] == keys.HEADER for each in operation.get("parameters", ())):
                statuses += _WITH_KEY
            for status in sorted(statuses):
                operation["responses"][status] = {"$ref": f"#/components/responses/Error{status}"}
    return result
