"""The programs that are timed. Each peer runs in an environment of its own, from `pins`."""
