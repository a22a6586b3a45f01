"""`make bench`: Towpath and its peers, side by side. docs/speed.md gives the method."""
