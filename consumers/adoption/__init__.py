"""Adoption: a group that was found on a cluster becomes an observed consumer of a team."""
