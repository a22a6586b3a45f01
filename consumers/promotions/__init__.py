"""Promotions: an approved definition, proposed on another cluster."""
