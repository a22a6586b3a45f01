"""People, teams, tokens, and the one policy that says who may do what."""
