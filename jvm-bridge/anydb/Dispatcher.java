package anydb;

import java.sql.Driver;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Function;

/** One connection's end of the wire: `apply` answers a request, and `run` cancels from another thread. */
public final class Dispatcher implements Function<byte[], byte[]>, Runnable {
    // The operations, as in src/bridge/jdbc/wire.rs.
    private static final int CONNECT = 0;
    private static final int EXECUTE = 1;
    private static final int CATALOG = 2;
    private static final int FETCH = 3;
    private static final int FINISH = 4;
    private static final int CURRENT_SCHEMA = 5;
    private static final int SET_AUTOCOMMIT = 6;
    private static final int SET_READ_ONLY = 7;
    private static final int COMMIT = 8;
    private static final int ROLLBACK = 9;
    private static final int CLOSE = 10;
    private static final int FIND_DRIVER = 11;
    private static final int LIST_PARAMS = 12;
    private static final int TRUST_STORE = 13;
    private static final int KEY_STORE = 14;
    private static final int REGISTER_SOCKET = 15;
    private static final int NEXT_RESULT = 16;
    private static final int BIT_FACTS = 17;
    private static final int FORGET_GETTERS = 18;

    private static final int BATCH_BYTES = 64 * 1024;

    private volatile ClassLoader loader;
    private volatile Backend backend;
    private final Reply replies = new Reply();
    private Backend.Result result;
    /** The type of each of the result's columns, as its name and code. */
    private String[] types;
    /** What earlier fetches asked for, by which a later statement's first rows can go with its reply. */
    private final Map<String, Integer> getterOfType = new HashMap<>();
    // What findDriver chose. An adaptor has no JDBC driver.
    private Driver driver;
    private String className;
    private String url;

    @Override
    public byte[] apply(byte[] request) {
        try {
            Thread.currentThread().setContextClassLoader(loader);
            Reply reply = replies.restart().flag(true);
            answer(new Request(request), reply);
            return reply.finish();
        } catch (Throwable failure) {
            return Failures.describe(failure, new Reply().flag(false)).finish();
        }
    }

    @Override
    public void run() {
        Thread.currentThread().setContextClassLoader(loader);
        if (backend != null) {
            backend.cancel();
        }
    }

    private void answer(Request request, Reply reply) throws Exception {
        int operation = request.number();
        switch (operation) {
            case FIND_DRIVER:
                findDriver(request, reply);
                break;
            case LIST_PARAMS:
                reply.texts(Drivers.propertyNames(driver, url));
                break;
            case TRUST_STORE:
                reply.value(KeyStores.trustStore(request.text())).value(KeyStores.PASSWORD);
                break;
            case KEY_STORE:
                reply.value(KeyStores.keyStore(request.text(), (byte[]) request.value())).value(KeyStores.PASSWORD);
                break;
            case REGISTER_SOCKET:
                reply.number(UnixSockets.register(request.text()));
                break;
            case CONNECT:
                connect(request, reply);
                break;
            case EXECUTE:
                execute(request, reply);
                break;
            case CATALOG:
                open(backend.catalog(request.number(), request.text(), request.text()), reply);
                break;
            case FETCH:
                fetch(request, reply);
                break;
            case FORGET_GETTERS:
                getterOfType.clear();
                break;
            case BIT_FACTS:
                result.describeBits(request.number(), reply);
                break;
            case NEXT_RESULT:
                if (result.nextResult()) {
                    open(result, reply);
                } else {
                    reply.number(0);
                }
                break;
            case FINISH:
                finish(request.flag(), reply);
                break;
            case CURRENT_SCHEMA:
                reply.value(backend.currentSchema());
                break;
            case SET_AUTOCOMMIT:
                backend.setAutoCommit(request.flag());
                break;
            case SET_READ_ONLY:
                backend.setReadOnly(request.flag());
                break;
            case COMMIT:
                backend.commit();
                break;
            case ROLLBACK:
                backend.rollback();
                break;
            case CLOSE:
                if (backend != null) {
                    backend.close();
                }
                break;
            default:
                throw new IllegalArgumentException("unknown operation " + operation);
        }
    }

    /** Takes the first candidate for which the jars hold a driver, and writes its position and class. */
    private void findDriver(Request request, Reply reply) throws Exception {
        loader = Drivers.loader(request.list());
        Thread.currentThread().setContextClassLoader(loader);
        for (Map.Entry<Object, Object> property : request.pairs().entrySet()) {
            System.getProperties().putIfAbsent(property.getKey(), property.getValue());
        }
        int candidates = request.number();
        for (int position = 0; position < candidates; position++) {
            className = request.text();
            url = request.text();
            if (Adaptor.isNamed(className)) {
                reply.number(position).value(className);
                return;
            }
            driver = Drivers.find(loader, className, url);
            if (driver != null) {
                reply.number(position).value(driver.getClass().getName());
                return;
            }
        }
        reply.number(-1).value(Drivers.names(loader));
    }

    private void connect(Request request, Reply reply) throws Exception {
        int timeoutSeconds = request.number();
        Properties properties = request.pairs();
        backend = driver == null
                ? Adaptor.open(loader, className, url, properties)
                : JdbcBackend.open(driver, url, properties, timeoutSeconds);
        for (String fact : backend.describe()) {
            reply.value(fact);
        }
        reply.value(backend.driverClass());
    }

    /** Writes the number of rows changed, and the warnings. */
    private void finish(boolean wantsWarnings, Reply reply) throws Exception {
        Backend.Result finishing = result;
        result = null;
        List<String> warnings = new ArrayList<>();
        if (finishing != null && wantsWarnings) {
            finishing.collectWarnings(warnings);
        }
        reply.number(finishing == null ? -1 : finishing.finish()).texts(warnings);
    }

    /** Writes the columns; then whether the first rows follow; then whether the statement's end does. */
    private void execute(Request request, Reply reply) throws Exception {
        int wanted = request.number();
        int longest = request.number();
        boolean wantsWarnings = request.flag();
        String text = request.text();
        List<Object> params = request.list();
        Backend.Limits limits = new Backend.Limits(request);
        open(backend.execute(text, params, limits), reply);
        int[] getters = knownGetters();
        reply.flag(getters != null);
        if (getters != null) {
            boolean isOver = !writeRows(wanted, longest, getters, reply) && limits.readsOnly;
            reply.flag(isOver);
            if (isOver) {
                finish(wantsWarnings, reply);
            }
        }
    }

    /** Null if there are no columns, or one has a type that no fetch has met. */
    private int[] knownGetters() {
        int[] getters = new int[types.length];
        for (int column = 0; column < types.length; column++) {
            Integer getter = getterOfType.get(types[column]);
            if (getter == null) {
                return null;
            }
            getters[column] = getter;
        }
        return types.length == 0 ? null : getters;
    }

    private void open(Backend.Result opened, Reply reply) throws Exception {
        result = opened;
        types = new String[opened.columnCount()];
        reply.number(types.length);
        for (int column = 1; column <= types.length; column++) {
            int start = reply.size();
            opened.describe(column, reply);
            types[column - 1] = reply.afterFirstText(start);
        }
    }

    private void fetch(Request request, Reply reply) throws Exception {
        int wanted = request.number();
        int longest = request.number();
        boolean isByType = request.flag();
        int[] getters = new int[request.number()];
        for (int column = 0; column < getters.length; column++) {
            getters[column] = request.number();
            if (isByType) {
                getterOfType.put(types[column], getters[column]);
            }
        }
        writeRows(wanted, longest, getters, reply);
    }

    /** Writes true before each row and false after the last. Then it writes, and gives, whether more are wanted. */
    private boolean writeRows(int wanted, int longest, int[] getters, Reply reply) throws Exception {
        int rows = 0;
        boolean more = true;
        while (rows < wanted && reply.size() < BATCH_BYTES) {
            more = result.next();
            if (!more) {
                break;
            }
            reply.flag(true);
            for (int column = 1; column <= getters.length; column++) {
                reply.value(result.cell(column, getters[column - 1], longest));
            }
            rows++;
        }
        more &= rows < wanted;
        reply.flag(false).flag(more);
        return more;
    }
}
