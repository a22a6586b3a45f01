from towpath.runtime.breaker import BUDGET, LONGEST_PROBE_SECONDS, Breaker


def test_the_budget_runs_out_and_comes_back_with_successes_and_with_time():
    breaker = Breaker(3600, now=0)
    assert [breaker.spend(0) for _ in range(BUDGET + 1)] == [True] * BUDGET + [False]
    breaker.succeeded("handler", 1, started=0)
    assert [breaker.spend(0), breaker.spend(59), breaker.spend(61)] == [True, False, True]


def test_probes_go_one_at_a_time_with_bounded_waits_until_one_works():
    breaker, now, waits = Breaker(3600, now=0), 0, []
    breaker.open("ConnectionError", now)
    for _ in range(12):
        before = now
        while not breaker.may_probe(now):
            now += 0.05
        waits.append(round(now - before, 1))
        breaker.probe_started()
        assert not breaker.may_probe(now + 100)
        breaker.probe_ended(False, now)
    assert (waits[0], max(waits)) == (0, LONGEST_PROBE_SECONDS)
    breaker.probe_ended(None, now)
    assert breaker.is_open
    breaker.probe_ended(True, now)
    assert not breaker.is_open


def test_only_a_later_call_of_the_same_handler_is_evidence_against_a_record():
    breaker = Breaker(3600, now=0)
    breaker.succeeded("charge", 1, started=4)
    breaker.succeeded("log", 1, started=9)
    assert not breaker.worked_since("charge", 5)
    breaker.succeeded("charge", 1, started=6)
    assert breaker.worked_since("charge", 5)


def test_a_long_outage_costs_one_record_for_each_limit():
    breaker = Breaker(100, now=0)
    verdicts = [breaker.gives_up(failing_since=0, now=now) for now in (99, 100, 101, 199, 200)]
    assert verdicts == [False, True, False, False, True]
