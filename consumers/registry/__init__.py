"""Consumers, their immutable revisions, and the review that each must pass."""
