"""What the pages' views share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.utils.cache import add_never_cache_headers
from django_htmx.http import HttpResponseClientRefresh

from controlplane.errors import Conflict
from controlplane.requests import note_refusal

Handler = Callable[[HttpRequest], HttpResponse]


def keep_private(get_response: Handler) -> Handler:
    """Keeps payloads and tokens out of caches, and takes a live page off the screen when its
    session ends."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\x00" in request.path:
            raise Http404
        response = get_response(request)
        if "HX-Request" in request.headers and not request.user.is_authenticated:
            response = HttpResponseClientRefresh()
        add_never_cache_headers(response)
        return response

    return middleware


def posted(request: HttpRequest) -> QueryDict | None:
    """A form's data: None leaves it unbound."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_as_messages(request: HttpRequest) -> Iterator[None]:
    """For a button with no form to show a service's refusal on."""
    try:
        yield
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
    except (Conflict, PermissionDenied) as error:
        note_refusal(error)
        messages.error(request, str(error))
