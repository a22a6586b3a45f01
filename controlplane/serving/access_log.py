"""One log line for each request. It leaves out the query string, which may hold a search."""

import logging
import time

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path

from controlplane import requests
from controlplane.pages import Handler
from towpath.wire.report import PATH as REPORTS

logger = logging.getLogger("towpath.access")

_LONGEST_PATH = 300


def log_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        began = time.monotonic()
        response = get_response(request)
        status = response.status_code
        is_routine = status < 400 and request.path.startswith((REPORTS, settings.STATIC_URL))
        if logger.isEnabledFor(level := logging.DEBUG if is_routine else logging.INFO):
            path = escape_uri_path(request.path[:_LONGEST_PATH])
            fields = {
                "method": request.method,
                "path": path,
                "status": status,
                "ms": round((time.monotonic() - began) * 1000, 1),
                "address": requests.current().address,
                "caller": getattr(request, "caller", ""),
            }
            logger.log(level, "%s %s %s", request.method, path, status, extra={"fields": fields})
        return response

    return middleware
