import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.RangeAssignor;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The commands that run members of groups, each on a thread of its own. */
final class GroupCommands {
    private static final Map<String, Class<?>> ASSIGNORS = Map.of(
            "range", RangeAssignor.class, "cooperative-sticky", CooperativeStickyAssignor.class);

    private final Connection connection;
    private final List<Member> members = new ArrayList<>();

    GroupCommands(Connection connection) {
        this.connection = connection;
    }

    /** GROUP TOPIC ASSIGNOR INSTANCE */
    List<String> join(List<String> arguments, Iterator<List<String>> body) {
        var settings = connection.with(
                Map.of("group.id", arguments.get(0), "auto.offset.reset", "earliest"));
        if (!arguments.get(2).equals(Driver.NULL)) {
            settings.put("partition.assignment.strategy", List.of(ASSIGNORS.get(arguments.get(2))));
        }
        if (!arguments.get(3).equals(Driver.NULL)) {
            settings.put("group.instance.id", arguments.get(3));
        }
        var member = new Member(settings, arguments.get(1));
        var thread = new Thread(member.life);
        thread.setDaemon(true);
        thread.start();
        members.add(member);
        return List.of(Driver.row(members.size() - 1));
    }

    /** MEMBER */
    List<String> report(List<String> arguments, Iterator<List<String>> body) throws Exception {
        Member member = members.get(Integer.parseInt(arguments.get(0)));
        if (member.life.isDone()) {
            member.life.get(); // Throws whatever ended it.
        }
        return member.report();
    }

    /** MEMBER */
    List<String> leave(List<String> arguments, Iterator<List<String>> body) throws Exception {
        Member member = members.get(Integer.parseInt(arguments.get(0)));
        member.leaving = true;
        member.life.get();
        return List.of();
    }

    private static final class Member {
        final FutureTask<Void> life;
        volatile boolean leaving;

        private final List<String> unreported = new ArrayList<>();
        private String standing = Driver.row(-1, "");

        Member(Map<String, Object> settings, String topic) {
            life = new FutureTask<>(() -> consume(settings, topic), null);
        }

        synchronized List<String> report() {
            var rows = new ArrayList<>(List.of(standing));
            rows.addAll(unreported);
            unreported.clear();
            return rows;
        }

        private void consume(Map<String, Object> settings, String topic) {
            var bytes = new ByteArrayDeserializer();
            try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
                consumer.subscribe(List.of(topic));
                while (!leaving) {
                    var records = consumer.poll(Duration.ofMillis(50));
                    note(consumer, records);
                    if (!records.isEmpty()) {
                        commit(consumer);
                    }
                }
            }
        }

        private synchronized void note(
                KafkaConsumer<byte[], byte[]> consumer, ConsumerRecords<byte[], byte[]> records) {
            String partitions = consumer.assignment().stream()
                    .map(each -> String.valueOf(each.partition()))
                    .collect(Collectors.joining(" "));
            standing = Driver.row(consumer.groupMetadata().generationId(), partitions);
            records.forEach(record -> unreported.add(DataCommands.format(record)));
        }

        private static void commit(KafkaConsumer<byte[], byte[]> consumer) {
            try {
                consumer.commitSync();
            } catch (RebalanceInProgressException rebalancing) {
                // The next poll finishes the rebalance, and the automatic commit covers these.
            }
        }
    }
}
