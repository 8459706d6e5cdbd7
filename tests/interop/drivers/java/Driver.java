import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Runs commands on Apache Kafka's Java client. clients/driver.py describes the conversation. */
final class Driver {
    /** Takes the fields after the command's name, and returns the lines of the answer. */
    interface Command {
        List<String> run(List<String> arguments, Iterator<List<String>> body) throws Exception;
    }

    static final String NULL = "-";

    private Driver() {}

    public static void main(String[] args) throws IOException {
        var connection = new Connection(args);
        var data = new DataCommands(connection);
        var groups = new GroupCommands(connection);
        var admin = new AdminCommands(connection);
        var transactions = new TransactionCommands(connection);
        Map<String, Command> commands = Map.ofEntries(
                Map.entry("produce", data::produce),
                Map.entry("consume", data::consume),
                Map.entry("join", groups::join),
                Map.entry("report", groups::report),
                Map.entry("leave", groups::leave),
                Map.entry("txn-init", transactions::init),
                Map.entry("txn-send", transactions::send),
                Map.entry("txn-end", transactions::end),
                Map.entry("txn-copy", transactions::copy),
                Map.entry("read-committed", transactions::readCommitted),
                Map.entry("create-topic", admin::createTopic),
                Map.entry("describe-topic", admin::describeTopic),
                Map.entry("describe-cluster", admin::describeCluster),
                Map.entry("list-offset", admin::listOffset));

        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            List<String> command = fields(line);
            Iterator<List<String>> body =
                    input.lines().takeWhile(row -> !row.isEmpty()).map(Driver::fields).iterator();
            List<String> answer =
                    run(commands.get(command.get(0)), command.subList(1, command.size()), body);
            while (body.hasNext()) {
                body.next();
            }
            answer.forEach(System.out::println);
            System.out.println();
        }
    }

    static String row(Object... fields) {
        return Stream.of(fields).map(String::valueOf).collect(Collectors.joining("\t"));
    }

    private static List<String> fields(String line) {
        return List.of(line.split("\t", -1));
    }

    private static List<String> run(
            Command command, List<String> arguments, Iterator<List<String>> body) {
        try {
            return command.run(arguments, body);
        } catch (Exception failure) {
            Throwable cause = failure instanceof ExecutionException ? failure.getCause() : failure;
            return List.of(row("error", cause.toString().replaceAll("\\s", " ")));
        }
    }
}
