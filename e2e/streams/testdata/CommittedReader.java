import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Reads topics as a read_committed consumer. For each topic that is named on stdin, it prints a line
 * with the record key, the first header and the value of each record, and then an empty line.
 */
public class CommittedReader {
    public static void main(String[] arguments) throws Exception {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", arguments[0],
            "isolation.level", "read_committed",
            "auto.offset.reset", "earliest",
            "default.api.timeout.ms", 180_000,
            "fetch.max.wait.ms", 50,
            "enable.metrics.push", false);
        var names = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var admin = Admin.create(settings);
            var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            for (String topic; (topic = names.readLine()) != null; System.out.println()) {
                for (var found : consumer.partitionsFor(topic)) {
                    var partition = new TopicPartition(topic, found.partition());
                    // The consumer's own end would stop short of an open transaction, which may yet commit.
                    long end = admin.listOffsets(Map.of(partition, OffsetSpec.latest())).partitionResult(partition).get().offset();
                    print(consumer, partition, end);
                }
            }
        }
    }

    static void print(KafkaConsumer<String, String> consumer, TopicPartition partition, long end) {
        consumer.assign(List.of(partition));
        var lines = new StringBuilder();
        while (consumer.position(partition) < end) {
            for (var record : consumer.poll(Duration.ofMillis(100))) {
                String header = new String(record.headers().toArray()[0].value(), StandardCharsets.UTF_8);
                lines.append(record.key()).append(' ').append(header).append(' ').append(record.value()).append('\n');
            }
        }
        System.out.print(lines);
    }
}
