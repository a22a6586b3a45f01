"""A consumer changing hands, and its end."""
