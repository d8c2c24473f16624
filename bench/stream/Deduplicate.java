import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The benchmark's job in Kafka Streams: an event passes unless one with its event_id passed within
 * five minutes of its timestamp. Each event is checked once by a streaming parser, which builds no tree.
 *
 * <p>Arguments: brokers, input topic, output topic, whether the input is partitioned by id, the
 * store (rocksdb or memory), and a folder for the state.
 */
public class Deduplicate {
    static final long TTL = Duration.ofMinutes(5).toMillis();
    static final long LATENESS = TTL;
    static final JsonFactory JSON = new JsonFactory();

    public static void main(String[] arguments) {
        var settings = new Properties();
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("application.id", arguments[2] + "-streams");
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("compression.type", "snappy");
        settings.put("batch.size", 256 << 10);
        settings.put("state.dir", arguments[5]);
        settings.put("enable.metrics.push", "false");

        var builder = new StreamsBuilder();
        // Point lookups, since a window store would make an iterator for each event.
        var store = arguments[4].equals("rocksdb") ? Stores.persistentKeyValueStore("seen") : Stores.inMemoryKeyValueStore("seen");
        builder.addStateStore(Stores.keyValueStoreBuilder(store, Serdes.String(), Serdes.Long()));

        // The key is the event's time and id, and the partition follows the id alone.
        KStream<String, byte[]> events = builder.stream(arguments[1], Consumed.with(Serdes.String(), Serdes.ByteArray()))
            .selectKey((key, event) -> timeAndId(event));
        if (!Boolean.parseBoolean(arguments[3])) {
            events = events.repartition(Repartitioned.with(Serdes.String(), Serdes.ByteArray()).withStreamPartitioner(
                (topic, key, event, partitions) -> Optional.of(Set.of(Math.floorMod(idOf(key).hashCode(), partitions)))));
        }
        events.processValues(FirstOfEachId::new, "seen").to(arguments[2], Produced.with(Serdes.String(), Serdes.ByteArray()));

        var streams = new KafkaStreams(builder.build(), settings);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    static String timeAndId(byte[] event) {
        String id = null;
        String time = null;
        try (JsonParser parser = JSON.createParser(event)) {
            parser.nextToken();
            while (parser.nextToken() == JsonToken.FIELD_NAME) {
                String name = parser.currentName();
                parser.nextToken();
                switch (name) {
                    case "event_id" -> id = parser.getText();
                    case "timestamp" -> time = parser.getText();
                    default -> parser.skipChildren();
                }
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return Instant.parse(time).toEpochMilli() + " " + id;
    }

    static String idOf(String key) {
        return key.substring(key.indexOf(' ') + 1);
    }

    static class FirstOfEachId implements FixedKeyProcessor<String, byte[], byte[]> {
        FixedKeyProcessorContext<String, byte[]> context;
        KeyValueStore<String, Long> seen;
        long expiredAt;

        @Override
        public void init(FixedKeyProcessorContext<String, byte[]> context) {
            this.context = context;
            seen = context.getStateStore("seen");
        }

        @Override
        public void process(FixedKeyRecord<String, byte[]> record) {
            String id = idOf(record.key());
            long time = Long.parseLong(record.key(), 0, record.key().indexOf(' '), 10);
            Long earlier = seen.get(id);
            if (earlier == null || Math.abs(time - earlier) > TTL) {
                seen.put(id, time);
                context.forward(record);
            }
            if (time > expiredAt + TTL) {
                expiredAt = time;
                expireBefore(time - TTL - LATENESS);
            }
        }

        void expireBefore(long time) {
            try (var all = seen.all()) {
                all.forEachRemaining(entry -> {
                    if (entry.value < time) {
                        seen.delete(entry.key);
                    }
                });
            }
        }
    }
}
