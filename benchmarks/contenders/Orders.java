import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** One JVM serves every run of a contender, so that its code stays compiled. */
record Orders(JsonNode fields) {
  interface Contender {
    void run(Orders orders, Tally tally) throws Exception;
  }

  /** Answers each file "orders" in the working directory with a file "java.tally". */
  static void serve(Contender contender) {
    var json = JsonMapper.shared();
    Path given = Path.of("orders");
    Path draft = Path.of("draft");
    try {
      while (true) {
        while (!Files.exists(given)) {
          Thread.sleep(50);
        }
        var orders = new Orders(json.readTree(given));
        Files.delete(given);
        var tally = new Tally(orders.number("records"));
        contender.run(orders, tally);
        json.writeValue(draft, tally.totals());
        Files.move(draft, Path.of("java.tally"));
      }
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  String text(String name) {
    return fields.required(name).asString();
  }

  int number(String name) {
    return fields.required(name).asInt();
  }

  Map<String, Object> consumerSettings() {
    return new HashMap<>(Map.of(
        "bootstrap.servers", text("bootstrap"),
        "group.id", text("group"),
        "auto.offset.reset", "earliest",
        "enable.auto.commit", false,
        "max.poll.records", number("batch_size"),
        "fetch.max.wait.ms", 100,
        "receive.buffer.bytes", -1,
        "enable.metrics.push", false));
  }
}
