"""Every row of every module here, in the order of the table."""

from importlib import import_module

from benchmarks.row import Row

_MODULES = [
    "runtime.beside_peers",
    "runtime.behaviour",
    "runtime.other_inputs",
    "ingest",
    "replay",
    "commands",
    "reports",
    "pages",
    "memory",
    "lag",
]


def all_rows() -> dict[str, Row]:
    modules = (import_module(f"{__name__}.{name}") for name in _MODULES)
    found = (value for module in modules for value in vars(module).values())
    return {value.name: value for value in found if isinstance(value, Row)}
