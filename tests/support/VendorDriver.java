import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.Properties;
import java.util.logging.Logger;

/** H2 behind the habits that DM's and Oracle's jars show in their code. */
public final class VendorDriver implements Driver {
    /** DM's statement keeps a plan, in the form that its manual prints. */
    public interface Planned extends Statement {
        String getExplain();
    }

    private static final String PLAN = "\n1   #NSET2: [1, 27, 100]\n2     #CSCN2: [1, 400, 100]; INDEX335(ORDERS as O)\n";

    private static final class Habits implements InvocationHandler {
        private final Object real;
        private String plan = "";

        Habits(Object real) {
            this.real = real;
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
            String name = method.getName();
            if (name.equals("getExplain")) {
                return plan;
            } else if (name.equals("cancel")) {
                throw new SQLException("No execute privilege", "22000", -5505);
            } else if (name.equals("execute") && arguments[0].toString().startsWith("EXPLAIN ")) {
                plan = PLAN;
                return false;
            } else if (real instanceof ResultSetMetaData && name.startsWith("getColumnType")
                    && isDay((ResultSetMetaData) real, arguments)) {
                return name.equals("getColumnType") ? (Object) Types.DATE : "DATE";
            } else if (real instanceof ResultSet && name.equals("getString") && arguments[0] instanceof Integer) {
                ResultSetMetaData columns = ((ResultSet) real).getMetaData();
                String text = ((ResultSet) real).getString((int) arguments[0]);
                if (text != null && columns.getColumnType((int) arguments[0]) == Types.ARRAY) {
                    throw new NoClassDefFoundError("oracle/xdb/XMLType");
                }
                return isDay(columns, arguments) ? text.substring(0, 10) : text;
            }
            try {
                Object result = method.invoke(real, arguments);
                Class<?> type = method.getReturnType();
                boolean wrapped = type == Statement.class || type == ResultSet.class || type == ResultSetMetaData.class;
                return result != null && wrapped ? wrap(type == Statement.class ? Planned.class : type, result) : result;
            } catch (InvocationTargetException thrown) {
                throw thrown.getCause();
            }
        }

        /** A timestamp of this name plays a DATE that has a time of day. */
        private static boolean isDay(ResultSetMetaData columns, Object[] arguments) throws SQLException {
            return columns.getColumnLabel((int) arguments[0]).equals("A_DAY");
        }
    }

    private static Object wrap(Class<?> type, Object real) {
        return Proxy.newProxyInstance(VendorDriver.class.getClassLoader(), new Class<?>[] {type}, new Habits(real));
    }

    @Override
    public Connection connect(String url, Properties properties) throws SQLException {
        return (Connection) wrap(Connection.class, DriverManager.getConnection(url.replace("jdbc:vendor:", "jdbc:h2:"), properties));
    }

    @Override
    public boolean acceptsURL(String url) {
        return url.startsWith("jdbc:vendor:");
    }

    @Override
    public DriverPropertyInfo[] getPropertyInfo(String url, Properties properties) {
        return new DriverPropertyInfo[0];
    }

    @Override
    public int getMajorVersion() {
        return 1;
    }

    @Override
    public int getMinorVersion() {
        return 0;
    }

    @Override
    public boolean jdbcCompliant() {
        return false;
    }

    @Override
    public Logger getParentLogger() {
        return null;
    }
}
