"""Erasing payloads: when their time is up, or on request for a key."""
