import org.apache.kafka.common.serialization.Deserializer;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.json.JsonMapper;

public record Event(
    String eventId, String eventType, String accountId, long sequence, long amount, String note) {
  private static final ObjectReader READER = JsonMapper.shared().readerFor(Event.class);

  static final Deserializer<Event> DESERIALIZER = (topic, value) -> READER.readValue(value);
}
