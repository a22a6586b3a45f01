from tests.controlplane.alerts.receivers import hook, mailbox, names

__all__ = ["hook", "mailbox", "names"]
