"""Real consumer processes under seeded faults, judged from outside. `make chaos` is the long run.

Only the services import the runtime.
"""
