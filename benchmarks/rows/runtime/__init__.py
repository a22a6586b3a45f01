"""The rows that time `towpath run`."""
