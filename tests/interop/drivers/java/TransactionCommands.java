import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The commands of clients/transactions.py. */
final class TransactionCommands {
    private static final Duration TIMEOUT = Duration.ofSeconds(60);

    private final Connection connection;
    private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    private final Set<String> open = new HashSet<>();

    TransactionCommands(Connection connection) {
        this.connection = connection;
    }

    /** ID */
    List<String> init(List<String> arguments, Iterator<List<String>> body) {
        String name = String.valueOf(producers.size());
        producers.put(name, newProducer(arguments.get(0)));
        return List.of(name);
    }

    /** PRODUCER TOPIC */
    List<String> send(List<String> arguments, Iterator<List<String>> body) throws Exception {
        var producer = producers.get(arguments.get(0));
        if (open.add(arguments.get(0))) {
            producer.beginTransaction();
        }
        var acknowledgements = new ArrayList<Future<RecordMetadata>>();
        body.forEachRemaining(row -> acknowledgements.add(producer.send(new ProducerRecord<>(
                arguments.get(1), Integer.valueOf(row.get(0)), null, row.get(1)))));
        for (var acknowledgement : acknowledgements) {
            acknowledgement.get();
        }
        return List.of();
    }

    /** PRODUCER OUTCOME */
    List<String> end(List<String> arguments, Iterator<List<String>> body) {
        open.remove(arguments.get(0));
        finish(producers.get(arguments.get(0)), arguments.get(1));
        return List.of();
    }

    /** ID GROUP FROM TO COUNT OUTCOME */
    List<String> copy(List<String> arguments, Iterator<List<String>> body) throws Exception {
        try (var producer = newProducer(arguments.get(0));
                var consumer = newConsumer(arguments.get(1))) {
            var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
            consumer.subscribe(List.of(arguments.get(2)));
            producer.beginTransaction();
            for (var record : read(consumer, Integer.parseInt(arguments.get(4)))) {
                producer.send(new ProducerRecord<>(arguments.get(3), 0, null, record.value()));
                offsets.put(new TopicPartition(record.topic(), record.partition()),
                        new OffsetAndMetadata(record.offset() + 1));
            }
            producer.flush();
            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
            finish(producer, arguments.get(5));
        }
        return List.of();
    }

    /** TOPIC COUNT */
    List<String> readCommitted(List<String> arguments, Iterator<List<String>> body)
            throws TimeoutException {
        String topic = arguments.get(0);
        try (var consumer = newConsumer("unused")) {
            consumer.assign(consumer.partitionsFor(topic).stream()
                    .map(info -> new TopicPartition(topic, info.partition()))
                    .toList());
            consumer.seekToBeginning(consumer.assignment());
            return read(consumer, Integer.parseInt(arguments.get(1))).stream()
                    .map(ConsumerRecord::value)
                    .toList();
        }
    }

    private KafkaProducer<String, String> newProducer(String id) {
        Map<String, Object> settings = connection.with(Map.of("transactional.id", id));
        var text = new StringSerializer();
        var producer = new KafkaProducer<>(settings, text, text);
        producer.initTransactions();
        return producer;
    }

    private KafkaConsumer<String, String> newConsumer(String group) {
        Map<String, Object> settings = connection.with(Map.of(
                "group.id", group,
                "isolation.level", "read_committed",
                "enable.auto.commit", false,
                "auto.offset.reset", "earliest"));
        var text = new StringDeserializer();
        return new KafkaConsumer<>(settings, text, text);
    }

    private static void finish(KafkaProducer<String, String> producer, String outcome) {
        if (outcome.equals("commit")) {
            producer.commitTransaction();
        } else {
            producer.abortTransaction();
        }
    }

    private static List<ConsumerRecord<String, String>> read(
            KafkaConsumer<String, String> consumer, int count) throws TimeoutException {
        var records = new ArrayList<ConsumerRecord<String, String>>();
        Instant deadline = Instant.now().plus(TIMEOUT);
        while (records.size() < count) {
            if (Instant.now().isAfter(deadline)) {
                throw new TimeoutException("read " + records.size() + " of " + count + " records");
            }
            consumer.poll(Duration.ofSeconds(1)).forEach(records::add);
        }
        return records.subList(0, count);
    }
}
