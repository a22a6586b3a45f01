import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.LogAndContinueProcessingExceptionHandler;
import org.apache.kafka.streams.kstream.Consumed;

/** A Streams application and a share group, which both fail on every record of a topic. */
public class Rejecters {
  public static void main(String[] arguments) {
    String servers = arguments[0], topic = arguments[1];
    startStreams(servers, topic);
    rejectShared(servers, topic);
  }

  static void startStreams(String servers, String topic) {
    var builder = new StreamsBuilder();
    builder.stream(topic, Consumed.with(Serdes.String(), Serdes.String())).foreach((key, value) -> {
      throw new IllegalStateException("No price for " + key);
    });
    var settings = new Properties();
    settings.putAll(Map.of(
        "bootstrap.servers", servers,
        "application.id", topic + "-streams",
        "state.dir", "state",
        "processing.exception.handler", LogAndContinueProcessingExceptionHandler.class,
        "errors.dead.letter.queue.topic.name", "dlq." + topic + "-streams"));
    new KafkaStreams(builder.build(), settings).start();
  }

  static void rejectShared(String servers, String topic) {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", servers,
        "group.id", topic + "-share",
        "share.acknowledgement.mode", "explicit");
    var bytes = new ByteArrayDeserializer();
    var consumer = new KafkaShareConsumer<>(settings, bytes, bytes);
    consumer.subscribe(List.of(topic));
    while (true) {
      for (var record : consumer.poll(Duration.ofMillis(200))) {
        consumer.acknowledge(record, AcknowledgeType.REJECT);
      }
    }
  }
}
