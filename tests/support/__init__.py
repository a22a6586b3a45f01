from tests.support.wait import unique, until

__all__ = ["unique", "until"]
