package anydb;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;

/** Redis, through Jedis. A statement is a command's name in upper case, and its parameters are the arguments. */
final class Redis extends Adaptor {
    private static final String JEDIS = "redis.clients.jedis.";
    private static final int SAMPLE = 100;
    private static final int MOST_FIELDS = 2000;
    /** Writes whose reply is the number of things changed. */
    private static final List<String> COUNTING =
            Arrays.asList("DEL UNLINK HDEL SADD SREM ZREM LREM XDEL SETNX HSETNX EXPIRE PEXPIRE PERSIST".split(" "));
    /** For each type of key: what describes its contents, and the command that reads them. */
    private static final String[][] TYPES = {
        {"string", "value", "GET key"},
        {"hash", "field_count", "HGETALL key"},
        {"list", "length", "LRANGE key 0 9"},
        {"set", "cardinality", "SSCAN key 0"},
        {"zset", "cardinality", "ZRANGE key 0 9 WITHSCORES"},
        {"stream", "length", "XRANGE key - + COUNT 10"},
    };

    private volatile Object connection;
    private String schema;
    private String version = "";

    Redis(ClassLoader loader) {
        super(loader);
    }

    @Override
    void connect(String url, Properties properties) throws Exception {
        URI address = new URI(url);
        String index = address.getPath() == null ? "" : address.getPath().replaceFirst("^/(db)?", "");
        if (address.getAuthority() == null || !index.matches("[0-9]{0,9}")) {
            throw new SQLException("A Redis database is a number, as in --database 0 or redis://host:6379/0.");
        }
        schema = "db" + (index.isEmpty() ? "0" : index);
        // URI knows no host whose name has an underscore, so the authority is split here.
        String authority = address.getAuthority();
        int at = authority.lastIndexOf('@');
        String[] login = at < 0 ? new String[] {properties.getProperty("user"), properties.getProperty("password")}
                : authority.substring(0, at).split(":", 2);
        String place = authority.substring(at + 1);
        Object server = call(type(JEDIS + "HostAndPort"), "from", place.matches(".*:[0-9]+") ? place : place + ":6379");

        Object settings = call(type(JEDIS + "DefaultJedisClientConfig"), "builder");
        call(settings, "ssl", url.startsWith("rediss:") || Boolean.parseBoolean(properties.getProperty("ssl")));
        call(settings, "connectionTimeoutMillis", Integer.parseInt(properties.getProperty("connectionTimeoutMillis", "0")));
        call(settings, "socketTimeoutMillis", 0);
        try {
            connection = type(JEDIS + "Connection")
                    .getConstructor(server.getClass(), type(JEDIS + "JedisClientConfig"))
                    .newInstance(server, call(settings, "build"));
        } catch (InvocationTargetException thrown) {
            if (thrown.getCause() instanceof Error) {
                throw (Error) thrown.getCause();
            }
            throw reported(thrown.getCause());
        }
        logIn(login.length == 1 ? null : login[0], login[login.length - 1]);
        if (!schema.equals("db0")) {
            send("SELECT", index);
        }
        send("PING");
        try {
            send("CLIENT", "SETNAME", "anydb");
            version = send("INFO", "server").toString().replaceFirst("(?s).*?redis_version:(\\S*).*", "$1");
        } catch (SQLException denied) {
            // The account need not be allowed either.
        }
    }

    private void logIn(String user, String password) throws SQLException {
        if (password != null && user != null && !user.isEmpty()) {
            send("AUTH", user, password);
        } else if (password != null) {
            send("AUTH", password);
        }
    }

    @Override
    SQLException reported(Throwable failure) {
        boolean lost = isA(failure, JEDIS + "exceptions.JedisConnectionException");
        return new SQLException(failure.getMessage(), lost ? "08S01" : null);
    }

    @Override
    public String[] describe() {
        return new String[] {"Redis", version, "Jedis"};
    }

    private Object send(String command, Object... arguments) throws SQLException {
        byte[][] encoded = new byte[arguments.length][];
        Arrays.setAll(encoded, i -> bytes(arguments[i]));
        Class<?> type = type(JEDIS + "commands.ProtocolCommand");
        Object name = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, none) -> bytes(command));
        Object open = connection;
        if (open == null) {
            throw new SQLException("The connection is closed.", "08003");
        }
        call(open, "sendCommand", name, encoded);
        return plain(call(open, "getOne"));
    }

    private static byte[] bytes(Object argument) {
        return argument instanceof byte[] ? (byte[]) argument : argument.toString().getBytes(StandardCharsets.UTF_8);
    }

    /** Bytes that are UTF-8 become text. */
    private static Object plain(Object reply) {
        if (reply instanceof List) {
            List<Object> items = new ArrayList<>();
            ((List<?>) reply).forEach(item -> items.add(plain(item)));
            return items;
        }
        try {
            return reply instanceof byte[]
                    ? StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap((byte[]) reply)).toString()
                    : reply;
        } catch (CharacterCodingException binary) {
            return reply;
        }
    }

    @Override
    public Result execute(String command, List<Object> params, Limits limits) throws SQLException {
        for (int i = 0; i < params.size(); i++) {
            if (params.get(i) instanceof String) {
                boolean isField = i > 0 && command.startsWith("H");
                params.set(i, existingName((String) params.get(i), isField ? params.get(0) : null));
            }
        }
        if (command.equals("KEYS") && params.size() == 1) {
            return Listed.indexed(keys(params.get(0), limits.maxRows > 0 ? limits.maxRows : Integer.MAX_VALUE), -1);
        }
        Object reply = send(command, params.toArray());
        long changed = limits.readsOnly ? -1 : reply == null ? 0 : COUNTING.contains(command) && reply instanceof Long ? (Long) reply : 1;
        if (!(reply instanceof List)) {
            return Listed.single(changed, "result", reply);
        }
        Object[] items = ((List<?>) reply).toArray();
        if (!command.equals("HGETALL") || items.length == 0) {
            return Listed.indexed((List<?>) reply, changed);
        } else if (items.length > 2 * MOST_FIELDS) {
            throw new SQLException("The hash has " + items.length / 2 + " fields. Read it with HSCAN or HMGET.");
        }
        for (int i = 0; i < items.length; i += 2) {
            items[i] = items[i] instanceof byte[] ? hex((byte[]) items[i]) : items[i];
        }
        return Listed.single(changed, items);
    }

    /**
     * A binary name is shown as 0x…, and a text name can look the same. The text is meant unless only the bytes
     * exist: as a key, or with a hash given as one of its fields.
     */
    private Object existingName(String shown, Object hash) throws SQLException {
        byte[] bytes = new byte[shown.length() / 2 - 1];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) Integer.parseInt(shown.substring(2 * i + 2, 2 * i + 4), 16);
        }
        return !exists(shown, hash) && exists(bytes, hash) ? bytes : shown;
    }

    private boolean exists(Object name, Object hash) throws SQLException {
        return (hash == null ? send("EXISTS", name) : send("HEXISTS", hash, name)).equals(1L);
    }

    private static String hex(byte[] bytes) {
        return String.format("0x%0" + 2 * bytes.length + "x", new java.math.BigInteger(1, bytes));
    }

    /** KEYS would stall the server until it had walked every key, and then send them all. */
    private List<Object> keys(Object pattern, int wanted) throws SQLException {
        Set<Object> keys = new LinkedHashSet<>();
        Object cursor = "0";
        do {
            List<?> page = (List<?>) send("SCAN", cursor, "MATCH", pattern, "COUNT", 1000);
            cursor = page.get(0);
            keys.addAll((List<?>) page.get(1));
        } while (!cursor.equals("0") && keys.size() < wanted);
        return new ArrayList<>(keys).subList(0, Math.min(wanted, keys.size()));
    }

    @Override
    public Result catalog(int part, String wantedSchema, String wantedTable) throws SQLException {
        Map<String, String[]> tables = new TreeMap<>();
        for (Object key : part == TABLES ? keys("*", SAMPLE) : Collections.emptyList()) {
            String type = send("TYPE", key).toString();
            tables.put("keys_" + type, new String[] {type, "value", "the commands of its module"});
        }
        for (String[] known : TYPES) {
            if (part != TABLES || tables.containsKey("keys_" + known[0])) {
                tables.put("keys_" + known[0], known);
            }
        }
        if (part != TABLES && wantedTable != null && wantedTable.startsWith("keys_")) {
            tables.putIfAbsent(wantedTable, new String[] {"", "value"});
        }
        List<Object[]> rows = new ArrayList<>();
        if (part == TABLES) {
            rows.add(tableRow(schema, "_overview", "TABLE", "The server's figures. Read them with INFO or DBSIZE."));
            tables.forEach((table, type) -> rows.add(tableRow(schema, table, "TABLE",
                    "Find these keys with SCAN 0 TYPE " + type[0] + ", and read one with " + type[2] + ".")));
        } else if (part == COLUMNS) {
            addColumns(rows, "_overview", "metric", "value");
            tables.forEach((table, type) -> addColumns(rows, table, "key", "type", type[1]));
        } else if (part == KEYS) {
            tables.keySet().forEach(table -> rows.add(keyRow(schema, table, "key")));
        }
        return Listed.unlabelled(rows);
    }

    private void addColumns(List<Object[]> rows, String table, String... columns) {
        for (int i = 0; i < columns.length; i++) {
            boolean counts = i == 2 && !columns[i].equals("value");
            rows.add(columnRow(schema, table, columns[i], counts ? "number" : "string", false, i + 1));
        }
    }

    @Override
    public String currentSchema() {
        return schema;
    }

    /** The server ends a blocked command when its client leaves. */
    @Override
    public void cancel() {
        try {
            close();
        } catch (SQLException closed) {
            // That was the aim.
        }
    }

    @Override
    public void close() throws SQLException {
        Object closing = connection;
        // Jedis would connect again by itself, with no login and to database 0.
        connection = null;
        if (closing != null) {
            call(closing, "disconnect");
        }
    }
}
