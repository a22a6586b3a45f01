"""What the rows of ingest and replay share."""
