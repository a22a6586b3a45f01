"""Consumer groups as the broker sees them, which holds when every instance is dead."""
