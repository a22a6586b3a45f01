"""The web process's static files: named for their content, compressed, and cached for ever."""

from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from whitenoise.storage import CompressedManifestStaticFilesStorage


class Storage(CompressedManifestStaticFilesStorage):  # type: ignore[misc]
    patterns = ()  # No file of ours refers to another.


def collect(folder: Path) -> None:
    """At each start, so that no deployment has a step to forget. Call it before any is served."""
    settings.STATIC_ROOT = folder
    settings.STORAGES["staticfiles"] = {"BACKEND": f"{__name__}.Storage"}
    settings.WHITENOISE_USE_FINDERS = False
    settings.WHITENOISE_KEEP_ONLY_HASHED_FILES = True
    call_command("collectstatic", verbosity=0, ignore_patterns=["*.map", "rest_framework"])
