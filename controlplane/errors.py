"""How a service says no, and how the API passes that on.

A service raises `PermissionDenied`, `ValidationError` (keyed by field) or `Conflict`, each with a
sentence for the person who asked.
"""

from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, PermissionDenied, ValidationError
from django.http import HttpRequest, JsonResponse
from drf_standardized_errors.handler import ExceptionHandler
from rest_framework import exceptions


class Conflict(Exception):
    """The request is well formed, but the state of things does not allow it."""


class _ApiConflict(exceptions.APIException):
    status_code = 409
    default_code = "conflict"


class ApiErrorHandler(ExceptionHandler):
    def convert_known_exceptions(self, exc: Exception) -> Exception:
        match exc:
            case Conflict():
                return _ApiConflict(str(exc))
            case PermissionDenied():
                return exceptions.PermissionDenied(str(exc))
            case ValidationError():
                errors = ValidationError(exc.update_error_dict({})).message_dict
                if general := errors.pop(NON_FIELD_ERRORS, None):
                    errors["non_field_errors"] = general
                return exceptions.ValidationError(errors)
        return super().convert_known_exceptions(exc)

    def format_exception(self, exc: exceptions.APIException) -> dict[str, Any]:
        """A form's own errors come with no code."""
        answer = super().format_exception(exc)
        for error in answer["errors"]:
            error["code"] = error["code"] or "invalid"
        return answer


def is_api(request: HttpRequest) -> bool:
    return request.path.startswith(("/api/", "/metrics"))


def api_error(status: int, code: str, detail: str, attr: str | None = None) -> JsonResponse:
    """The API's error format, for what is refused before a view is reached."""
    kind = "server_error" if status >= 500 else "validation_error" if attr else "client_error"
    error = {"code": code, "detail": detail, "attr": attr}
    return JsonResponse({"type": kind, "errors": [error]}, status=status)
