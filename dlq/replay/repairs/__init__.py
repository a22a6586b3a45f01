"""Repairs: a payload edited under its masks, and kept as a patched copy beside the original."""
