"""What people may see of dead letters: masks, decoding, search, reveals and grants."""
