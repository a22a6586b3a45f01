"""The life of the encryption keys: checking them at start, and rotating them."""
