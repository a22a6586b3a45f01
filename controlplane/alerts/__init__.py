"""Alerts: conditions that a team should hear of. Higher apps say which hold."""
