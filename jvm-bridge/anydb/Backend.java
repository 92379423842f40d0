package anydb;

import java.util.List;

/**
 * One connection, as its dispatcher uses it. JdbcBackend serves JDBC drivers; an adaptor for a vendor's
 * own client implements this too, and finds that client's classes in the dispatcher's class loader.
 */
interface Backend {
    /** The product, its version and the driver. */
    String[] describe();

    /** The JDBC driver's class, if there is one. */
    default String driverClass() {
        return "";
    }

    Result execute(String text, List<Object> params, Limits limits) throws Exception;

    /** The parts are those of CatalogPart in src/bridge/mod.rs, and their columns are JDBC's. */
    Result catalog(int part, String schema, String table) throws Exception;

    String currentSchema() throws Exception;

    void setAutoCommit(boolean on) throws Exception;

    void setReadOnly(boolean on) throws Exception;

    void commit() throws Exception;

    void rollback() throws Exception;

    /** Called from another thread. */
    void cancel();

    void close() throws Exception;

    /** What a statement gave. `finish` is always called. */
    interface Result {
        /** Zero if the statement gave no rows. */
        int columnCount();

        /** Writes a column's label, type name and java.sql.Types code. Columns count from 1. */
        void describe(int column, Reply reply) throws Exception;

        boolean next() throws Exception;

        /** A getter is one of the constants in Cells. Text and bytes may be cut to `longest`. */
        Object cell(int column, int getter, int longest) throws Exception;

        /** Ends the statement, and gives the number of rows changed or -1. */
        long finish() throws Exception;

        /** Moves to the statement's next set of rows, if it has one. */
        default boolean nextResult() throws Exception {
            return false;
        }

        /** Has `finish` add the server's warnings to this list. */
        default void collectWarnings(List<String> warnings) {}

        /** Writes the fields of BitFacts in src/bridge/values/bits.rs. */
        default void describeBits(int column, Reply reply) throws Exception {
            reply.number(0).flag(true).flag(false);
        }
    }

    /** Zero stands for no limit. */
    final class Limits {
        final boolean readsOnly;
        final int maxRows;
        final int fetchSize;
        final boolean adaptsFetch;
        final int timeoutSeconds;
        final boolean cancelUnread;
        /** The statement's method that gives a plan, or null. */
        final String planMethod;

        Limits(Request request) {
            readsOnly = request.flag();
            maxRows = request.number();
            fetchSize = request.number();
            adaptsFetch = request.flag();
            timeoutSeconds = request.number();
            cancelUnread = request.flag();
            planMethod = request.text();
        }
    }
}
