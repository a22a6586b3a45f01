"""The page on which a definition is written, with its review beside it."""
