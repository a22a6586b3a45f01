"""Waivers: leave to run with a blocking item, for a reason and for a time."""
