"""The records that hold consumers up, for on-call to look at before a skip."""
