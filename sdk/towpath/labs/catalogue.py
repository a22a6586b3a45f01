"""The labs, in the order of their numbers."""

from towpath.labs import auto_commit, hot_partition, manual_commit, rebalance_listener, slow_handler

LABS = (
    auto_commit.lab,
    manual_commit.lab,
    slow_handler.lab,
    rebalance_listener.lab,
    hot_partition.lab,
)
