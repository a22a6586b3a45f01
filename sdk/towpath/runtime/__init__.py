"""The runtime. `docs/architecture.md` has the picture.

An `Instance` is a process. It runs one `Member` of the group at a time, on the thread that owns
the Kafka consumer. The member feeds an `Engine`, which knows nothing of Kafka: its `Scheduler`
cuts records into jobs, workers take each job through the `Pipeline`, and the engine settles what
comes back. The member commits only what the engine has settled.
"""
