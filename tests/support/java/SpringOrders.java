import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.kafka.support.serializer.JacksonJsonDeserializer;
import org.springframework.kafka.support.serializer.JacksonJsonSerializer;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.util.backoff.FixedBackOff;
import tools.jackson.databind.json.JsonMapper;

@Configuration(proxyBeanMethods = false)
@EnableAutoConfiguration
@EnableScheduling
public class SpringOrders {
  public record Order(String id, int amount) {}

  public record FixedOrder(String id, int amount, String coupon) {}

  /** Stands for a new release: the class changes once the file "fixed" exists. */
  public static class Releases implements Deserializer<Object> {
    private final Deserializer<?> broken = new JacksonJsonDeserializer<>(Order.class, false);
    private final Deserializer<?> fixed = new JacksonJsonDeserializer<>(FixedOrder.class, false);

    @Override
    public Object deserialize(String topic, Headers headers, byte[] data) {
      return (Files.exists(Path.of("fixed")) ? fixed : broken).deserialize(topic, headers, data);
    }

    @Override
    public Object deserialize(String topic, byte[] data) {
      throw new UnsupportedOperationException("The consumer always passes headers");
    }
  }

  public static void main(String[] arguments) {
    var application = new SpringApplication(SpringOrders.class);
    application.setDefaultProperties(Map.of(
        "spring.kafka.consumer.auto-offset-reset", "earliest",
        "spring.kafka.consumer.isolation-level", "read_committed",
        "spring.kafka.consumer.value-deserializer", ErrorHandlingDeserializer.class,
        "spring.kafka.consumer.properties.spring.deserializer.value.delegate.class",
        Releases.class.getName(),
        "spring.kafka.producer.value-serializer", JacksonJsonSerializer.class,
        "spring.kafka.listener.poll-timeout", "200ms"));
    application.run(arguments);
  }

  @Bean
  static DefaultErrorHandler errorHandler(KafkaTemplate<?, ?> template) {
    var recoverer = new DeadLetterPublishingRecoverer(template);
    return new DefaultErrorHandler(recoverer, new FixedBackOff(0, 1));
  }

  @KafkaListener(topics = "${recoverer}", groupId = "${recoverer}-group")
  public void recoverer(ConsumerRecord<String, Object> record) throws IOException {
    charge("recoverer", record.value());
  }

  @RetryableTopic(
      backOff = @BackOff(delay = 100, multiplier = 2),
      autoCreateTopics = "false",
      autoStartDltHandler = "false")
  @KafkaListener(topics = "${retryable}", groupId = "${retryable}-group")
  public void retryable(ConsumerRecord<String, Object> record) throws IOException {
    charge("retryable", record.value());
  }

  private synchronized void charge(String mode, Object order) throws IOException {
    if (order instanceof Order broken) {
      throw new IllegalStateException("No price for order " + broken.id());
    }
    var line = JsonMapper.shared().writeValueAsString(order) + "\n";
    Files.writeString(Path.of(mode + ".jsonl"), line, CREATE, APPEND);
  }
}
