import java.util.HashMap;
import java.util.Map;

/** How every client of this driver reaches the cluster. */
final class Connection {
    private final Map<String, Object> settings = new HashMap<>();

    /** BOOTSTRAP [KEY=VALUE]... */
    Connection(String[] arguments) {
        settings.put("bootstrap.servers", arguments[0]);
        for (int i = 1; i < arguments.length; i++) {
            String[] pair = arguments[i].split("=", 2);
            settings.put(pair[0], pair[1]);
        }
    }

    /** A copy of its settings, with these added. */
    Map<String, Object> with(Map<String, Object> more) {
        var all = new HashMap<>(settings);
        all.putAll(more);
        return all;
    }
}
