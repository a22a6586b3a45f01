import os
import time

import pytest

from controlplane.serving import health


def test_a_process_is_healthy_only_while_it_keeps_working(tmp_path, monkeypatch):
    monkeypatch.setenv("TOWPATH_HOME", str(tmp_path))
    health.note("beat")
    health.check("beat")

    long_ago = time.time() - health.PATIENCE_SECONDS - 1
    os.utime(tmp_path / "beat.alive", (long_ago, long_ago))
    with pytest.raises(health.Unhealthy, match="stopped, or lost Valkey"):
        health.check("beat")

    health.note("beat")
    health.forget("beat")
    with pytest.raises(health.Unhealthy, match="has not begun"):
        health.check("beat")
