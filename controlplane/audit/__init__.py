"""The history: who did what, and why, in a chain that shows if it was altered."""
