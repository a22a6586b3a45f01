"""Real consumer processes under seeded faults, judged from outside. `make chaos` is the long run.

Only `service` and `hasty_service` import the runtime.
"""
