from hypothesis import given
from hypothesis import strategies as st

from towpath.runtime.offsets import OffsetTracker


@given(gaps=st.lists(st.integers(1, 5), min_size=1, max_size=60), data=st.data())
def test_nothing_lost_the_commit_is_always_the_lowest_unsettled_offset(gaps, data):
    waiting = [sum(gaps[: n + 1]) for n in range(len(gaps))]
    tracker, unsettled, delivered_to, commits = OffsetTracker(0), set(), 0, [0]
    while waiting or unsettled:
        if waiting and (not unsettled or data.draw(st.booleans())):
            count = data.draw(st.integers(1, len(waiting)))
            run, waiting = waiting[:count], waiting[count:]
            tracker.deliver(run, [10] * count)
            unsettled.update(run)
            delivered_to = run[-1] + 1
        else:
            done = data.draw(st.sets(st.sampled_from(sorted(unsettled)), min_size=1))
            tracker.settle([*done, *done])
            unsettled -= done
        assert tracker.committable == min(unsettled, default=delivered_to) >= commits[-1]
        assert (len(tracker), tracker.bytes) == (len(unsettled), 10 * len(unsettled))
        commits.append(tracker.committable)


def test_a_position_past_a_marker_counts_only_once_all_before_it_have_settled():
    tracker = OffsetTracker()
    assert tracker.committable is None
    tracker.deliver([4], [1])
    tracker.pass_to(6)
    assert tracker.committable == 4
    tracker.settle([4])
    tracker.pass_to(5)
    assert tracker.committable == 6
