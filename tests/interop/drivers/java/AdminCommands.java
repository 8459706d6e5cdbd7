import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;

/** The commands behind clients/admin.py. */
final class AdminCommands {
    private final Connection connection;

    AdminCommands(Connection connection) {
        this.connection = connection;
    }

    /** TOPIC PARTITIONS REPLICAS VALIDATE_ONLY, and a row for each setting: NAME VALUE */
    List<String> createTopic(List<String> arguments, Iterator<List<String>> body) throws Exception {
        var settings = new HashMap<String, String>();
        while (body.hasNext()) {
            List<String> setting = body.next();
            settings.put(setting.get(0), setting.get(1));
        }
        var topic = new NewTopic(arguments.get(0), Integer.parseInt(arguments.get(1)),
                Short.parseShort(arguments.get(2)));
        boolean validateOnly = Boolean.parseBoolean(arguments.get(3));
        var options = new CreateTopicsOptions().validateOnly(validateOnly);
        try (var admin = connect()) {
            admin.createTopics(List.of(topic.configs(settings)), options).all().get();
        }
        return List.of();
    }

    /** TOPIC. Answers with its id, then for each partition: INDEX LEADER REPLICAS ISR */
    List<String> describeTopic(List<String> arguments, Iterator<List<String>> body)
            throws Exception {
        try (var admin = connect()) {
            var topic = admin.describeTopics(arguments).allTopicNames().get().get(arguments.get(0));
            var rows = new ArrayList<>(List.of(Driver.row(topic.topicId())));
            for (var partition : topic.partitions()) {
                rows.add(Driver.row(partition.partition(), partition.leader().id(),
                        ids(partition.replicas()), ids(partition.isr())));
            }
            return rows;
        }
    }

    /** Answers with CLUSTER_ID CONTROLLER, then for each broker: ID ADDRESS */
    List<String> describeCluster(List<String> arguments, Iterator<List<String>> body)
            throws Exception {
        try (var admin = connect()) {
            var cluster = admin.describeCluster();
            var rows = new ArrayList<String>();
            rows.add(Driver.row(cluster.clusterId().get(), cluster.controller().get().id()));
            for (Node node : cluster.nodes().get()) {
                rows.add(Driver.row(node.id(), node.host() + ":" + node.port()));
            }
            return rows;
        }
    }

    /** TOPIC PARTITION WHICH. Answers with OFFSET TIMESTAMP. */
    List<String> listOffset(List<String> arguments, Iterator<List<String>> body) throws Exception {
        var partition = new TopicPartition(arguments.get(0), Integer.parseInt(arguments.get(1)));
        OffsetSpec which = switch (arguments.get(2)) {
            case "earliest" -> OffsetSpec.earliest();
            case "latest" -> OffsetSpec.latest();
            case "max-timestamp" -> OffsetSpec.maxTimestamp();
            default -> OffsetSpec.forTimestamp(Long.parseLong(arguments.get(2)));
        };
        try (var admin = connect()) {
            var found = admin.listOffsets(Map.of(partition, which)).partitionResult(partition).get();
            return List.of(Driver.row(found.offset(), found.timestamp()));
        }
    }

    private Admin connect() {
        return Admin.create(connection.with(Map.of()));
    }

    private static String ids(List<Node> nodes) {
        return nodes.stream().map(Node::idString).collect(Collectors.joining(" "));
    }
}
