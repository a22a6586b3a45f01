"""The faults. Each takes the round and its random numbers, and repairs what it broke."""

import signal
import time

_FEWEST, _MOST = 2, 4


def sigkill(round_, rng):
    round_.fleet.kill(_victim(round_, rng))
    round_.fleet.start()


def sigterm(round_, rng):
    round_.fleet.terminate(_victim(round_, rng))
    round_.fleet.start()


def sigstop(round_, rng):
    """The process wakes only after its session has expired and the rest have taken its work."""
    process = round_.fleet.members[_victim(round_, rng)]
    process.send_signal(signal.SIGSTOP)
    time.sleep(round_.setup.session_seconds)
    round_.await_progress()
    process.send_signal(signal.SIGCONT)


def join(round_, rng):
    round_.fleet.start()
    if len(round_.fleet.members) > _MOST:
        leave(round_, rng)


def leave(round_, rng):
    round_.fleet.terminate(_victim(round_, rng))
    if len(round_.fleet.members) < _FEWEST:
        join(round_, rng)


def sigkill_in_a_rebalance(round_, rng):
    victim = _victim(round_, rng)
    round_.fleet.start()
    time.sleep(rng.uniform(0, 0.5))
    round_.fleet.kill(victim)


def broker_restart(round_, rng):
    round_.kafka.stop()
    round_.kafka.start()


def broker_kill(round_, rng):
    round_.kafka.kill()
    round_.kafka.start()


def database_restart(round_, rng):
    round_.postgres.stop()
    round_.postgres.start()


def database_kill(round_, rng):
    """It stays down for a while, and then recovers from its write-ahead log."""
    round_.postgres.kill()
    time.sleep(rng.uniform(0, 2))
    round_.postgres.start()


FAULTS = (
    sigkill,
    sigterm,
    sigstop,
    join,
    leave,
    sigkill_in_a_rebalance,
    broker_restart,
    broker_kill,
)
DATABASE_FAULTS = (database_restart, database_kill)


def schedule(rng, count, kinds):
    """Every kind comes once before any comes again."""
    faults = []
    while len(faults) < count:
        faults += rng.sample(kinds, len(kinds))
    return faults[:count]


def _victim(round_, rng):
    return rng.choice(sorted(round_.fleet.members))
