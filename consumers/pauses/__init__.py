"""Pauses, which have an owner and a deadline, and count only once instances confirm them."""
