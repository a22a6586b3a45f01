import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicLong;

/** The handlers' work, as in work.py. No two threads have the same key at once. */
final class Tally {
  private final Map<String, long[]> seen = new ConcurrentHashMap<>();
  private final AtomicLong handled = new AtomicLong();
  private final AtomicLong outOfOrder = new AtomicLong();
  private final CountDownLatch finished = new CountDownLatch(1);
  private final long records;
  private volatile long first;
  private volatile long last;

  Tally(long records) {
    this.records = records;
  }

  void note(Event event) {
    if (++seen.computeIfAbsent(event.accountId(), key -> new long[1])[0] != event.sequence()) {
      outOfOrder.incrementAndGet();
    }
    count(1);
  }

  void count(int more) {
    long total = handled.addAndGet(more);
    if (total == more) {
      first = System.nanoTime();
    }
    if (total == records) {
      last = System.nanoTime();
      finished.countDown();
    }
  }

  void await() throws InterruptedException {
    finished.await();
  }

  Map<String, Number> totals() {
    return Map.of(
        "handled", handled.get(),
        "out_of_order", outOfOrder.get(),
        "first", first / 1e9,
        "last", last / 1e9);
  }
}
