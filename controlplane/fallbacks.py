"""Answers where no view does: in the API's error format under /api/, and as pages elsewhere."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import resolve
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt

from controlplane.errors import api_error, is_api


@csrf_exempt
@login_not_required
def unknown_address(request: HttpRequest) -> HttpResponse:
    """Takes the place of Django's redirect to the closing slash, which clients follow with a GET:
    a write would seem to have worked."""
    if resolve(f"{request.path_info}/").func is unknown_address:
        detail = "The API has no such address. /api/v1/schema/ lists them all."
        return api_error(404, "not_found", detail)
    if request.method in ("GET", "HEAD"):
        return redirect(request.get_full_path(force_append_slash=True), permanent=True)
    return api_error(404, "not_found", "End the address with a slash.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        return api_error(400, "bad_request", "The request's host, query or body cannot be read.")
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        return api_error(404, "not_found", "Not found.")
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if is_api(request):
        return api_error(500, "error", "Server Error (500)")
    return defaults.server_error(request)
