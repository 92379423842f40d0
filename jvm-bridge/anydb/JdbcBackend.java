package anydb;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Properties;

/** A JDBC connection. Whatever JDBC leaves optional may fail here without failing the call. */
final class JdbcBackend implements Backend {
    private final Connection connection;
    private final String driverClass;
    private final Canceller canceller = new Canceller();

    private JdbcBackend(Connection connection, String driverClass) {
        this.connection = connection;
        this.driverClass = driverClass;
    }

    static Backend open(Driver driver, String url, Properties properties, int timeoutSeconds) throws SQLException {
        DriverManager.setLoginTimeout(timeoutSeconds);
        Connection connection = driver.connect(url, properties);
        if (connection == null) {
            throw new SQLException("The driver " + driver.getClass().getName() + " does not take this URL. Check --url.");
        }
        return new JdbcBackend(connection, driver.getClass().getName());
    }

    @Override
    public String driverClass() {
        return driverClass;
    }

    @Override
    public String[] describe() {
        String[] facts = {"", "", ""};
        for (int fact = 0; fact < facts.length; fact++) {
            try {
                DatabaseMetaData about = connection.getMetaData();
                facts[fact] = fact == 0 ? about.getDatabaseProductName()
                        : fact == 1 ? about.getDatabaseProductVersion()
                        : about.getDriverName() + " " + about.getDriverVersion();
            } catch (SQLException | RuntimeException | LinkageError unknown) {
                facts[fact] = "";
            }
        }
        return facts;
    }

    @Override
    public Result execute(String text, List<Object> params, Limits limits) throws SQLException {
        Statement statement = params.isEmpty() ? connection.createStatement() : connection.prepareStatement(text);
        JdbcResult result = new JdbcResult(statement, limits, canceller);
        boolean opened = false;
        try {
            configure(statement, limits, params.isEmpty());
            for (int i = 0; i < params.size(); i++) {
                bind((PreparedStatement) statement, i + 1, params.get(i));
            }
            canceller.watch(statement);
            result.begin(params.isEmpty() ? statement.execute(text) : ((PreparedStatement) statement).execute());
            Result plan = limits.readsOnly && result.columnCount() == 0 ? plan(statement, limits.planMethod) : null;
            opened = plan == null;
            return opened ? result : plan;
        } finally {
            if (!opened) {
                result.close();
            }
        }
    }

    /** A row for each line of the plan that the driver keeps on the statement; null if it keeps none. */
    private static Result plan(Statement statement, String method) {
        Object text;
        try {
            text = method == null ? null : statement.getClass().getMethod(method).invoke(statement);
        } catch (ReflectiveOperationException lacking) {
            // An older jar must still run statements that have no rows. explain_query says that it got no plan.
            return null;
        }
        List<Object[]> lines = new ArrayList<>();
        for (String line : text == null ? new String[0] : text.toString().split("\\R")) {
            if (!line.trim().isEmpty()) {
                lines.add(new Object[] {line});
            }
        }
        return lines.isEmpty() ? null : new Listed(Collections.singletonList("plan"), lines, -1);
    }

    private static void configure(Statement statement, Limits limits, boolean plain) {
        for (int setting = 0; setting < 4; setting++) {
            try {
                if (setting == 0 && plain) {
                    // The database must get the very text that the guard judged.
                    statement.setEscapeProcessing(false);
                } else if (setting == 1 && limits.maxRows > 0) {
                    statement.setMaxRows(limits.maxRows);
                } else if (setting == 2) {
                    statement.setFetchSize(limits.fetchSize);
                } else if (setting == 3 && limits.timeoutSeconds > 0) {
                    statement.setQueryTimeout(limits.timeoutSeconds);
                }
            } catch (SQLException | UnsupportedOperationException | AbstractMethodError unsupported) {
                // anydb keeps its own count of rows and its own deadline.
            }
        }
    }

    private static void bind(PreparedStatement statement, int position, Object value) throws SQLException {
        if (value instanceof String) {
            statement.setString(position, (String) value);
        } else if (value instanceof Long) {
            long number = (Long) value;
            // Functions that take an integer, such as PostgreSQL's left(), take no bigint.
            if (number == (int) number) {
                statement.setInt(position, (int) number);
            } else {
                statement.setLong(position, number);
            }
        } else if (value instanceof Double) {
            statement.setDouble(position, (Double) value);
        } else if (value instanceof BigDecimal) {
            statement.setBigDecimal(position, (BigDecimal) value);
        } else if (value instanceof Boolean) {
            statement.setBoolean(position, (Boolean) value);
        } else if (value instanceof byte[]) {
            statement.setBytes(position, (byte[]) value);
        } else {
            try {
                statement.setNull(position, Types.NULL);
            } catch (SQLException needsItsType) {
                statement.setNull(position, statement.getParameterMetaData().getParameterType(position));
            }
        }
    }

    @Override
    public Result catalog(int part, String schemaOrCatalog, String table) throws SQLException {
        DatabaseMetaData about = connection.getMetaData();
        boolean hasSchemas = hasSchemas();
        String catalog = hasSchemas ? currentCatalog() : schemaOrCatalog;
        String schema = hasSchemas ? schemaOrCatalog : null;
        String pattern = table == null ? "%" : table;
        ResultSet rows = part == 0 ? about.getTables(catalog, schema, pattern, null)
                : part == 1 ? about.getColumns(catalog, schema, pattern, "%")
                : part == 2 ? about.getPrimaryKeys(catalog, schema, table)
                : part == 3 ? about.getIndexInfo(catalog, schema, table, false, true)
                : about.getImportedKeys(catalog, schema, table);
        if (rows == null) {
            throw new UnsupportedOperationException("the driver's metadata call gave nothing");
        }
        return new JdbcResult(rows);
    }

    private boolean hasSchemas() {
        try {
            DatabaseMetaData about = connection.getMetaData();
            return about.supportsSchemasInDataManipulation() || !about.supportsCatalogsInDataManipulation();
        } catch (SQLException | RuntimeException | LinkageError unknown) {
            return true;
        }
    }

    private String currentCatalog() {
        try {
            String catalog = connection.getCatalog();
            return catalog == null || catalog.isEmpty() ? null : catalog;
        } catch (SQLException | RuntimeException | LinkageError unknown) {
            return null;
        }
    }

    @Override
    public String currentSchema() throws SQLException {
        return hasSchemas() ? connection.getSchema() : currentCatalog();
    }

    @Override
    public void setAutoCommit(boolean on) throws SQLException {
        connection.setAutoCommit(on);
    }

    @Override
    public void setReadOnly(boolean on) throws SQLException {
        connection.setReadOnly(on);
    }

    @Override
    public void commit() throws SQLException {
        connection.commit();
    }

    @Override
    public void rollback() throws SQLException {
        connection.rollback();
    }

    @Override
    public void cancel() {
        canceller.cancel();
    }

    @Override
    public void close() throws SQLException {
        try {
            // Some drivers commit when they close.
            if (!connection.getAutoCommit()) {
                connection.rollback();
            }
        } finally {
            connection.close();
        }
    }
}
