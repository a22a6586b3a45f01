"""What a deployment needs around the product: logs, limits, health and a current schema."""
