"""The runtime's tables in the service's own PostgreSQL: the inbox, key positions, and parking."""
