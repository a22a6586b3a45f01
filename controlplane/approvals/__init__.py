"""A second person's decision on exactly one thing, such as a revision or a replay plan."""
