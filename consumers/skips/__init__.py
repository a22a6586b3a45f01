"""Skips: the way past a record that stops its partition, or a gap that parks its key."""
