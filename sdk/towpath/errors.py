"""The exceptions that mean something to the runtime."""


class Reject(Exception):
    """This record can never succeed: dead-letter it now."""

    reason = "rejected"


class Unavailable(Exception):
    """A dependency is down: hold the records, and probe until it is back."""


class Undecodable(Reject):
    """The bytes are not in the declared format."""

    reason = "undecodable"


class Invalid(Reject):
    """The payload does not fit the handler's type, or lacks something that the definition needs."""

    reason = "invalid"


class Unhandled(Reject):
    """A tombstone, an unknown type or an old version, where the policy is to dead-letter it."""

    reason = "unhandled"


class SetupError(Exception):
    """The consumer cannot run as it is set up. The message says the fix."""
