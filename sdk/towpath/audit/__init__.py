"""The audit log's format, and the check of an export that needs no server."""
