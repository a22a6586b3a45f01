"""What instances report about themselves."""
