import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The commands that write and read records. */
final class DataCommands {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private final Connection connection;

    DataCommands(Connection connection) {
        this.connection = connection;
    }

    /** TOPIC PARTITION CODEC */
    List<String> produce(List<String> arguments, Iterator<List<String>> body) throws Exception {
        String topic = arguments.get(0);
        int partition = Integer.parseInt(arguments.get(1));
        Map<String, Object> settings = connection.with(Map.of("compression.type", arguments.get(2)));

        var bytes = new ByteArraySerializer();
        var acknowledgements = new ArrayList<Future<RecordMetadata>>();
        try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
            while (body.hasNext()) {
                acknowledgements.add(producer.send(parse(topic, partition, body.next())));
            }
        }
        var offsets = new ArrayList<String>();
        for (var acknowledgement : acknowledgements) {
            offsets.add(Driver.row(acknowledgement.get().offset()));
        }
        return offsets;
    }

    /** TOPIC OFFSET COUNT */
    List<String> consume(List<String> arguments, Iterator<List<String>> body) throws Exception {
        String topic = arguments.get(0);
        long offset = Long.parseLong(arguments.get(1));
        int count = Integer.parseInt(arguments.get(2));
        Map<String, Object> settings = connection.with(Map.of());

        var bytes = new ByteArrayDeserializer();
        var rows = new ArrayList<String>();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                    .map(info -> new TopicPartition(topic, info.partition()))
                    .toList();
            consumer.assign(partitions);
            partitions.forEach(partition -> consumer.seek(partition, offset));

            Instant deadline = Instant.now().plus(TIMEOUT);
            while (rows.size() < count) {
                if (Instant.now().isAfter(deadline)) {
                    throw new TimeoutException("read " + rows.size() + " of " + count + " records");
                }
                consumer.poll(Duration.ofSeconds(1)).forEach(record -> rows.add(format(record)));
            }
        }
        return rows.subList(0, count);
    }

    private static ProducerRecord<byte[], byte[]> parse(
            String topic, int partition, List<String> row) {
        Long timestamp = row.get(0).equals(Driver.NULL) ? null : Long.valueOf(row.get(0));
        var record = new ProducerRecord<>(
                topic, partition, timestamp, unhex(row.get(1)), unhex(row.get(2)));
        for (int i = 3; i < row.size(); i += 2) {
            record.headers().add(row.get(i), unhex(row.get(i + 1)));
        }
        return record;
    }

    static String format(ConsumerRecord<byte[], byte[]> record) {
        var row = new ArrayList<Object>(List.of(record.partition(), record.offset(),
                record.timestamp(), hex(record.key()), hex(record.value())));
        for (Header header : record.headers()) {
            row.add(header.key());
            row.add(hex(header.value()));
        }
        return Driver.row(row.toArray());
    }

    private static String hex(byte[] bytes) {
        return bytes == null ? Driver.NULL : HexFormat.of().formatHex(bytes);
    }

    private static byte[] unhex(String text) {
        return text.equals(Driver.NULL) ? null : HexFormat.of().parseHex(text);
    }
}
