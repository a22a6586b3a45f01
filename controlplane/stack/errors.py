class StackError(Exception):
    """The local stack cannot go on. The message is written for the person at the terminal."""
