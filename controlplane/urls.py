"""Gathers each app's pages (`urlpatterns`) and API (`api`)."""

from importlib import import_module

from django.conf import settings
from django.urls import include, path, re_path
from django.views.generic import TemplateView
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import DefaultRouter

from controlplane import fallbacks
from controlplane.metrics import MetricsView

_apps = [import_module(name) for name in settings.TOWPATH_URL_MODULES]

_router = DefaultRouter()
_router.include_format_suffixes = False
for _app in _apps:
    for _prefix, _viewset in _app.api.items():
        _router.register(_prefix, _viewset, basename=_prefix)

urlpatterns = [
    path("api/v1/schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path("api/v1/", include((_router.urls, "api"))),
    path("metrics", MetricsView.as_view()),
    *(path("", include(app)) for app in _apps),
    path("api-reference/", TemplateView.as_view(template_name="api.html"), name="api-reference"),
    re_path("^api/", fallbacks.unknown_address),
]

handler400 = fallbacks.bad_request
handler404 = fallbacks.not_found
handler500 = fallbacks.server_error
