"""Failure groups: a consumer's dead letters that share a cause."""
