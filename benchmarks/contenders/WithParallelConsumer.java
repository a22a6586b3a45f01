import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelConsumerOptions.CommitMode;
import io.confluent.parallelconsumer.ParallelConsumerOptions.ProcessingOrder;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Confluent's Parallel Consumer, with each key in order. */
public class WithParallelConsumer {
  public static void main(String[] arguments) {
    Orders.serve(WithParallelConsumer::run);
  }

  private static void run(Orders orders, Tally tally) throws InterruptedException {
    var consumer = new KafkaConsumer<>(
        orders.consumerSettings(), new StringDeserializer(), Event.DESERIALIZER);
    var options = ParallelConsumerOptions.<String, Event>builder()
        .consumer(consumer)
        .ordering(ProcessingOrder.KEY)
        .commitMode(CommitMode.PERIODIC_CONSUMER_SYNC)
        .maxConcurrency(orders.number("threads"))
        .messageBufferSize(orders.number("pending"))
        .build();
    var processor = ParallelStreamProcessor.createEosStreamProcessor(options);
    processor.subscribe(List.of(orders.text("topic")));
    processor.poll(context -> {
      pause();
      tally.note(context.value());
    });
    tally.await();
    processor.closeDrainFirst();
  }

  private static void pause() {
    try {
      Thread.sleep(10);
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }
}
