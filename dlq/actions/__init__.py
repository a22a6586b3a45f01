"""Assigning, noting, discarding, restoring and exporting dead letters."""
