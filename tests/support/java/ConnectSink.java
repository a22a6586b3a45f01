import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** A sink that does nothing: its converter is what fails. */
public class ConnectSink extends SinkConnector {
  public void start(Map<String, String> settings) {}

  public void stop() {}

  public String version() { return "1"; }

  public ConfigDef config() { return new ConfigDef(); }

  public Class<? extends Task> taskClass() { return Discard.class; }

  public List<Map<String, String>> taskConfigs(int most) { return List.of(Map.of()); }

  public static class Discard extends SinkTask {
    public void start(Map<String, String> settings) {}

    public void stop() {}

    public String version() { return "1"; }

    public void put(Collection<SinkRecord> records) {}
  }
}
