"""Skips: the way past a record that holds its partition up, or a gap that parks its key."""
