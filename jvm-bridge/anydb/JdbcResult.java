package anydb;

import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.sql.Types;
import java.util.List;
import java.util.TimerTask;

/** The results of one statement: its sets of rows in turn, the sum of the counts, and the warnings. */
final class JdbcResult implements Backend.Result {
    /** Ends the walk on a driver that reports the same count for ever. */
    private static final int MOST_RESULTS = 10_000;
    private static final int MOST_WARNINGS = 1_000;

    private final Statement statement;
    private final Backend.Limits limits;
    private final Canceller canceller;
    private ResultSet rows;
    private ResultSetMetaData columns;
    private int columnCount;
    private boolean exhausted;
    private long changed = -1;
    private int results;
    private long fetched;
    private Pace pace;
    /** Null unless they are wanted. */
    private List<String> warnings;

    JdbcResult(Statement statement, Backend.Limits limits, Canceller canceller) {
        this.statement = statement;
        this.limits = limits;
        this.canceller = canceller;
    }

    /** The rows of a metadata call. */
    JdbcResult(ResultSet rows) throws SQLException {
        this(null, null, null);
        take(rows);
    }

    void begin(boolean hasRows) throws SQLException {
        take(skipCounts(hasRows));
    }

    private void take(ResultSet taken) throws SQLException {
        rows = taken;
        exhausted = false;
        pace = new Pace(limits == null ? 0 : limits.fetchSize);
        if (taken != null) {
            columns = taken.getMetaData();
            columnCount = columns.getColumnCount();
        }
    }

    /** Adds up counts as far as the next set of rows; null at the end. */
    private ResultSet skipCounts(boolean atRows) throws SQLException {
        long first = -1;
        for (int seen = 0; !atRows; seen++) {
            int count = statement.getUpdateCount();
            if (count < 0) {
                return null;
            } else if (seen == MOST_RESULTS) {
                changed = first;
                return null;
            }
            changed = Math.max(changed, 0) + count;
            first = seen == 0 ? changed : first;
            try {
                atRows = statement.getMoreResults();
            } catch (java.sql.SQLFeatureNotSupportedException | UnsupportedOperationException | AbstractMethodError one) {
                return null;
            }
        }
        return statement.getResultSet();
    }

    @Override
    public int columnCount() {
        return columnCount;
    }

    @Override
    public void describe(int column, Reply reply) throws SQLException {
        String label = columns.getColumnLabel(column);
        String typeName = "";
        int type = Types.OTHER;
        try {
            type = columns.getColumnType(column);
            typeName = columns.getColumnTypeName(column);
        } catch (java.sql.SQLFeatureNotSupportedException | RuntimeException | LinkageError unknown) {
            // The column is then read as text.
        }
        reply.value(label == null || label.isEmpty() ? columns.getColumnName(column) : label);
        reply.value(typeName).number(type);
    }

    @Override
    public boolean next() throws SQLException {
        if (limits != null && limits.adaptsFetch && !exhausted) {
            pace.beforeRow(rows);
        }
        exhausted = !rows.next();
        fetched++;
        return !exhausted;
    }

    @Override
    public Object cell(int column, int getter, int longest) throws Exception {
        Object cell = Cells.read(rows, column, getter, longest);
        pace.add(Cells.weight(cell));
        return Cells.cut(cell, longest);
    }

    @Override
    public void describeBits(int column, Reply reply) throws SQLException {
        String catalog = columns.getCatalogName(column);
        reply.number(columns.getPrecision(column));
        reply.flag(catalog != null && !catalog.isEmpty()).flag(columns.isCaseSensitive(column));
    }

    /** An engine may do a write's work only as its rows are fetched, and report a failure only then. */
    @Override
    public boolean nextResult() throws SQLException {
        if (rows == null) {
            return false;
        }
        while (!exhausted) {
            next();
        }
        try {
            take(++results < MOST_RESULTS ? skipCounts(statement.getMoreResults()) : null);
        } catch (java.sql.SQLFeatureNotSupportedException | UnsupportedOperationException | AbstractMethodError one) {
            closeQuietly(rows);
            take(null);
        }
        return rows != null;
    }

    @Override
    public void collectWarnings(List<String> into) {
        warnings = into;
    }

    @Override
    public long finish() throws SQLException {
        try {
            boolean runsToEnd = statement != null && !limits.readsOnly;
            while (runsToEnd) {
                runsToEnd = nextResult();
            }
            return changed;
        } finally {
            close();
        }
    }

    void close() {
        boolean streams = statement != null && rows != null && limits.readsOnly && limits.cancelUnread;
        if (streams && warnings != null && !exhausted && fetched == limits.maxRows) {
            reachEnd();
        }
        // Asking a driver that streams would load the unread rows, and closing them may clear the warnings.
        boolean unread = streams && !exhausted;
        if (!unread) {
            addWarnings(rows == null ? null : rows::getWarnings);
            addWarnings(statement == null ? null : statement::getWarnings);
        }
        TimerTask stop = unread ? canceller.cancelSoon() : null;
        closeQuietly(rows);
        boolean wasCancelled = stop != null && !stop.cancel();
        if (statement != null) {
            canceller.watch(null);
            if (unread && !wasCancelled) {
                addWarnings(statement::getWarnings);
            }
            closeQuietly(statement);
        }
    }

    /** After the last row that the cap allows, the server's next packet ends the result and counts its warnings. */
    private void reachEnd() {
        try {
            next();
        } catch (SQLException | RuntimeException pastTheCap) {
            // The rows that were wanted have been read.
        }
    }

    private interface WarningSource {
        SQLWarning first() throws SQLException;
    }

    private void addWarnings(WarningSource source) {
        try {
            SQLWarning warning = warnings == null || source == null ? null : source.first();
            for (; warning != null && warnings.size() < MOST_WARNINGS; warning = warning.getNextWarning()) {
                warnings.add(warning.getMessage());
            }
        } catch (SQLException | RuntimeException | LinkageError unsupported) {
            // JDBC leaves warnings optional.
        }
    }

    private static void closeQuietly(AutoCloseable resource) {
        try {
            if (resource != null) {
                resource.close();
            }
        } catch (Exception | LinkageError ignored) {
            // The rows are already read, and a broken connection shows at its next use.
        }
    }
}
