"""Replays: a frozen plan, approved by a second person, sent once and followed to its outcome."""
