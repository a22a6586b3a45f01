"""Skips: the way past a record at which a stop policy holds a partition."""
