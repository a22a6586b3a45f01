"""Fills the form from a file. Only the definitions that are read from it leave this module: its
text may hold secrets."""

from dataclasses import dataclass

from django.http import HttpRequest

from consumers.registry.editor.forms import DefinitionForm, Settings
from consumers.registry.editor.preview import read_leniently
from towpath import files
from towpath.changes import flatten, nest

_NOT_IN_A_CLIENTS_FILE = (
    *("cluster", "description", "owner.", "effect", "lossTolerable", "idempotency.", "ordering."),
    *("payload.", "observability.", "answers.", "mask", "maxPauseMinutes", "handlerP99Ms"),
    "showOnly",
    *("instances", "downstreamCapacity", "shutdownGraceSeconds", "errorHandling.dlt"),
)


@dataclass(frozen=True)
class Filling:
    settings: Settings
    notes: list[str]
    others: list[str]
    """The names of the file's other consumers."""


def fill(request: HttpRequest, form: DefinitionForm) -> Filling:
    """What was typed stays where the file is silent. Raises `files.DefinitionError`."""
    _, typed, _ = read_leniently(form.settings())
    given = {path: v for path, v in typed.items() if path.startswith(_NOT_IN_A_CLIENTS_FILE)}
    upload = request.FILES.get("file")
    text = (
        files.decode(upload.read(files.MAX_BYTES + 1)) if upload else request.POST.get("text", "")
    )
    if not text.strip():
        raise files.DefinitionError("Paste a file's text, or choose a file of up to 1 MB.")
    imported = files.read_text(
        text,
        filename=(upload and upload.name) or "",
        profiles=request.POST.get("profiles", "").replace(",", " ").split(),
        given=nest(given),
    )
    fallback = {path: typed[path] for path in ("topics", "groupId") if path in typed}
    found = {}
    for definition in imported.definitions:
        settings = flatten(definition.as_data())
        found[definition.name] = settings | {p: v for p, v in fallback.items() if not settings[p]}
    chosen = found.pop(typed["name"] if typed.get("name") in found else next(iter(found)))
    if "name" in typed and not found:
        chosen["name"] = typed["name"]
    return Filling(chosen, list(imported.notes), list(found))
