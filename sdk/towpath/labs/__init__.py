"""Experiments that run a naive design and a safe one on a real broker, and compare them."""
