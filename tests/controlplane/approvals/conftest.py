from tests.controlplane.alerts.receivers import hook, names

__all__ = ["hook", "names"]
