"""Reading records again, or not at all: offset resets and backfills, each a frozen plan."""
