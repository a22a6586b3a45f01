"""Kafka's own writers of dead letters: Connect, Streams and share groups."""

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType

from controlplane.stack.ports import LOOPBACK, free_port
from tests.support import java


def start_sink(broker, launcher, name, topic, dead_letter_topic):
    """A Connect sink that dead-letters whatever is not JSON."""
    worker = {
        "bootstrap.servers": broker.bootstrap,
        "listeners": f"http://{LOOPBACK}:{free_port()}",
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
        "value.converter.schemas.enable": "false",
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",
    }
    sink = {
        "name": name,
        "connector.class": "ConnectSink",
        "topics": topic,
        "errors.tolerance": "all",
        "errors.deadletterqueue.topic.name": dead_letter_topic,
        "errors.deadletterqueue.context.headers.enable": "true",
    }
    files = {"worker.properties": worker, "sink.properties": sink}
    for file, settings in files.items():
        (launcher.logs / file).write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    services = launcher.logs / "classes/META-INF/services"
    services.mkdir(parents=True)
    (services / "org.apache.kafka.connect.sink.SinkConnector").write_text("ConnectSink")
    main = "org.apache.kafka.connect.cli.ConnectStandalone"
    return java.start(launcher, java.CONNECT_JARS, "ConnectSink.java", *files, main=main)


def start_rejecters(broker, launcher, topic):
    """The groups `TOPIC-streams` and `TOPIC-share`, each of which dead-letters to `dlq.GROUP`."""
    broker.create_topic(f"dlq.{topic}-streams", retention_ms=-1)
    broker.create_topic(f"dlq.{topic}-share", errors_deadletterqueue_group_enable="true")
    settings = {
        "errors.deadletterqueue.topic.name": f"dlq.{topic}-share",
        "share.auto.offset.reset": "earliest",
    }
    entries = [
        ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
        for name, value in settings.items()
    ]
    group = ConfigResource(ResourceType.GROUP, f"{topic}-share", incremental_configs=entries)
    broker.admin.incremental_alter_configs([group])[group].result()
    return java.start(launcher, java.CONNECT_JARS, "Rejecters.java", broker.bootstrap, topic)
