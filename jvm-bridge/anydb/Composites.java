package anydb;

import java.sql.Array;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.SQLException;
import java.sql.SQLXML;
import java.sql.Struct;

/** Text for a value that its driver gives only as an object: a structure, an array or a file's locator. */
final class Composites {
    private final StringBuilder text = new StringBuilder();
    private final int longest;

    private Composites(int longest) {
        this.longest = longest;
    }

    /** Stops soon after `longest` characters. */
    static String text(Object value, int longest) throws SQLException {
        if (value == null || value instanceof String) {
            return (String) value;
        } else if (value instanceof SQLXML) {
            return ((SQLXML) value).getString();
        }
        Composites writer = new Composites(longest);
        writer.write(value);
        return writer.text.toString();
    }

    private void write(Object value) throws SQLException {
        if (value == null) {
            text.append("NULL");
        } else if (value instanceof Number || value instanceof Boolean) {
            text.append(value);
        } else if (value instanceof Struct) {
            writeAll(((Struct) value).getSQLTypeName() + "(", ((Struct) value).getAttributes(), ")");
        } else if (value instanceof Array) {
            write(((Array) value).getArray());
        } else if (value instanceof byte[]) {
            text.append("0x");
            for (byte octet : (byte[]) value) {
                text.append(Character.forDigit(octet >> 4 & 15, 16)).append(Character.forDigit(octet & 15, 16));
            }
        } else if (value.getClass().isArray()) {
            writeAll("[", value, "]");
        } else if (value instanceof Blob) {
            write(((Blob) value).getBytes(1, (int) Math.min(((Blob) value).length(), longest)));
        } else if (value instanceof Clob) {
            write(((Clob) value).getSubString(1, (int) Math.min(((Clob) value).length(), longest)));
        } else if (value instanceof SQLXML) {
            write(((SQLXML) value).getString());
        } else if (value instanceof String || value instanceof java.util.Date
                || value instanceof java.time.temporal.Temporal) {
            text.append('\'').append(value.toString().replace("'", "''")).append('\'');
        } else {
            writeAll("BFILENAME(", locator(value), ")");
        }
    }

    private void writeAll(String open, Object items, String close) throws SQLException {
        text.append(open);
        for (int i = 0; i < java.lang.reflect.Array.getLength(items) && text.length() < longest; i++) {
            text.append(i == 0 ? "" : ", ");
            write(java.lang.reflect.Array.get(items, i));
        }
        text.append(close);
    }

    /** JDBC has no interface for a BFILE. Its directory and name are given, and the server's file is left unread. */
    private static Object[] locator(Object value) throws SQLException {
        Class<?> type = value.getClass();
        try {
            return new Object[] {type.getMethod("getDirAlias").invoke(value), type.getMethod("getName").invoke(value)};
        } catch (ReflectiveOperationException other) {
            throw new SQLException("The driver gives no text for a value of the class " + type.getName()
                    + ". Convert the column to text in the query, or leave it out.");
        }
    }
}
