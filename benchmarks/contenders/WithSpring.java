import com.zaxxer.hikari.HikariDataSource;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListener;
import org.springframework.kafka.support.TopicPartitionOffset;
import org.springframework.transaction.support.TransactionTemplate;
import tools.jackson.databind.json.JsonMapper;

/** Spring Kafka's listener container, without the cost of @KafkaListener's adapter. */
public class WithSpring {
  private static final String CLAIM =
      "INSERT INTO towpath_inbox (consumer, event) VALUES (?, ?) ON CONFLICT DO NOTHING";
  private static final String CLAIM_ALL = """
      INSERT INTO towpath_inbox (consumer, event)
      SELECT ?, json_array_elements_text(?::json)
      ON CONFLICT DO NOTHING RETURNING event""";

  private final Orders orders;
  private final Tally tally;
  private final JdbcTemplate db;
  private final TransactionTemplate transaction;

  public static void main(String[] arguments) {
    Orders.serve((orders, tally) -> {
      try (var pool = new HikariDataSource()) {  // It connects when it is first used.
        pool.setJdbcUrl(orders.fields().path("database").asString(""));
        pool.setMaximumPoolSize(orders.number("threads"));
        new WithSpring(orders, tally, pool).run();
      }
    });
  }

  private WithSpring(Orders orders, Tally tally, HikariDataSource pool) {
    this.orders = orders;
    this.tally = tally;
    db = new JdbcTemplate(pool);
    transaction = new TransactionTemplate(new JdbcTransactionManager(pool));
  }

  private void run() throws InterruptedException {
    // Partitions are dealt out beforehand, so that no rebalance among the threads is timed.
    var partitions = IntStream.range(0, orders.number("partitions"))
        .mapToObj(number -> new TopicPartitionOffset(orders.text("topic"), number));
    var properties = new ContainerProperties(partitions.toArray(TopicPartitionOffset[]::new));
    properties.setMessageListener(listener());
    properties.setSyncCommits(false);
    properties.setMicrometerEnabled(false);
    var consumers = new DefaultKafkaConsumerFactory<>(
        orders.consumerSettings(), new StringDeserializer(), Event.DESERIALIZER);
    var container = new ConcurrentMessageListenerContainer<>(consumers, properties);
    container.setConcurrency(orders.number("threads"));
    container.start();
    tally.await();
    container.stop();
  }

  private Object listener() {
    return switch (orders.text("handler")) {
      case "each" -> (MessageListener<String, Event>) record -> tally.note(record.value());
      case "upsert" -> (MessageListener<String, Event>) record -> {
        transaction.executeWithoutResult(status -> upsert(record.value()));
        tally.count(1);
      };
      case "jdbc_batch" -> inOneTransaction(this::jdbcBatch);
      case "upsert_batch" -> inOneTransaction(this::upsertBatch);
      default -> throw new IllegalArgumentException(orders.text("handler"));
    };
  }

  private BatchMessageListener<String, Event> inOneTransaction(Consumer<List<Event>> handler) {
    return records -> {
      var events = records.stream().map(ConsumerRecord::value).toList();
      transaction.executeWithoutResult(status -> handler.accept(events));
      tally.count(events.size());
    };
  }

  private void upsert(Event event) {
    if (db.update(CLAIM, orders.text("group"), event.eventId()) == 1) {
      db.update(orders.text("upsert"), event.accountId(), event.sequence(), event.amount());
    }
  }

  private void jdbcBatch(List<Event> events) {
    String group = orders.text("group");
    var claims = events.stream().map(event -> new Object[] {group, event.eventId()}).toList();
    int[] claimed = db.batchUpdate(CLAIM, claims);
    var rows = new ArrayList<Object[]>();
    for (int index = 0; index < claimed.length; index++) {
      if (claimed[index] == 1) {
        var event = events.get(index);
        rows.add(new Object[] {event.accountId(), event.sequence(), event.amount()});
      }
    }
    db.batchUpdate(orders.text("upsert"), rows);
  }

  private void upsertBatch(List<Event> events) {
    var sorted = events.stream().map(Event::eventId).sorted().toList();
    var ids = JsonMapper.shared().writeValueAsString(sorted);
    var claimed =
        new HashSet<>(db.queryForList(CLAIM_ALL, String.class, orders.text("group"), ids));
    var fresh = events.stream().filter(event -> claimed.remove(event.eventId())).toList();
    db.update(
        orders.text("upsert_all"),
        fresh.stream().map(Event::accountId).toArray(String[]::new),
        fresh.stream().mapToLong(Event::amount).toArray());
  }
}
