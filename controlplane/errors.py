"""How a service says no, and how the API passes that on.

A service raises `PermissionDenied`, `ValidationError` (keyed by field) or `Conflict`, each with a
sentence for the person who asked.
"""

from django.core.exceptions import NON_FIELD_ERRORS, PermissionDenied, ValidationError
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
