"""Lets a person outside the team see one consumer's payloads for a while."""
