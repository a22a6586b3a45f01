"""Copies dead-letter topics into PostgreSQL, each record once."""
