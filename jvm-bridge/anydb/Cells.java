package anydb;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.TemporalAccessor;
import java.util.Arrays;

/** Takes one cell from a JDBC driver. Its JSON form is settled in src/bridge/values. */
final class Cells {
    // The getters, as in src/bridge/jdbc/wire.rs.
    static final int STRING = 0;
    static final int OBJECT = 1;
    static final int BYTES = 2;
    static final int CHARACTER_STREAM = 3;
    static final int BINARY_STREAM = 4;
    static final int WIRE_TEXT = 5;
    static final int TIMESTAMP = 6;
    static final int LOCAL_DATE = 7;
    static final int LOCAL_TIME = 8;
    static final int LOCAL_DATE_TIME = 9;
    static final int OFFSET_DATE_TIME = 10;
    static final int FLOAT = 11;

    private static final int PIECE = 4096;

    private Cells() {}

    static Object read(ResultSet rows, int column, int getter, int longest) throws SQLException, IOException {
        Object cell;
        try {
            cell = get(rows, column, getter, longest);
        } catch (SQLException | RuntimeException | AbstractMethodError unfit) {
            if (getter == STRING || getter == BYTES) {
                throw unfit;
            }
            // A value may not fit the Java class of its column, as NaN fits no BigDecimal.
            cell = getter == BINARY_STREAM ? rows.getBytes(column) : rows.getString(column);
        }
        return cell;
    }

    /** About the bytes that the driver held for a cell. */
    static int weight(Object cell) {
        return cell instanceof String ? ((String) cell).length() : cell instanceof byte[] ? ((byte[]) cell).length : 8;
    }

    static Object cut(Object cell, int longest) {
        if (cell instanceof String && ((String) cell).length() > longest) {
            return ((String) cell).substring(0, longest);
        } else if (cell instanceof byte[] && ((byte[]) cell).length > longest) {
            return Arrays.copyOf((byte[]) cell, longest);
        }
        return cell;
    }

    private static Object get(ResultSet rows, int column, int getter, int longest) throws SQLException, IOException {
        switch (getter) {
            case OBJECT:
                Object cell = rows.getObject(column);
                boolean plain = cell == null || cell instanceof Number || cell instanceof String
                        || cell instanceof Boolean || cell instanceof byte[];
                return plain ? cell : rows.getString(column);
            case BYTES:
                return rows.getBytes(column);
            case CHARACTER_STREAM:
                return start(rows.getCharacterStream(column), longest);
            case BINARY_STREAM:
                return start(rows.getBinaryStream(column), longest);
            case WIRE_TEXT:
                byte[] text = rows.getBytes(column);
                // A zero date may count as NULL for one getter and not for another.
                return text == null ? rows.getString(column) : new String(text, StandardCharsets.UTF_8);
            case TIMESTAMP:
                java.sql.Timestamp stamp = rows.getTimestamp(column);
                return stamp == null ? rows.getString(column) : stamp.toString();
            case LOCAL_DATE:
                return dated(rows, column, LocalDate.class, DateTimeFormatter.ISO_LOCAL_DATE);
            case LOCAL_TIME:
                return dated(rows, column, LocalTime.class, DateTimeFormatter.ISO_LOCAL_TIME);
            case LOCAL_DATE_TIME:
                return dated(rows, column, LocalDateTime.class, DateTimeFormatter.ISO_LOCAL_DATE_TIME);
            case OFFSET_DATE_TIME:
                return dated(rows, column, OffsetDateTime.class, DateTimeFormatter.ISO_OFFSET_DATE_TIME);
            case FLOAT:
                float number = rows.getFloat(column);
                return rows.wasNull() ? null : number;
            default:
                return text(rows, column, longest);
        }
    }

    /** For an object, a driver's getString may give null, or need a class that its jar lacks. */
    private static String text(ResultSet rows, int column, int longest) throws SQLException {
        try {
            String text = rows.getString(column);
            if (text != null || rows.wasNull()) {
                return text;
            }
        } catch (NoClassDefFoundError lacking) {
            // getObject throws it again if the value itself needs that class.
        }
        return Composites.text(rows.getObject(column), longest);
    }

    private static String dated(
            ResultSet rows, int column, Class<? extends TemporalAccessor> type, DateTimeFormatter form)
            throws SQLException {
        TemporalAccessor moment = rows.getObject(column, type);
        return moment == null ? rows.getString(column) : form.format(moment);
    }

    private static String start(Reader stream, int longest) throws IOException {
        if (stream == null) {
            return null;
        }
        try (Reader reader = stream) {
            StringBuilder text = new StringBuilder();
            char[] piece = new char[PIECE];
            for (int read; text.length() < longest && (read = reader.read(piece)) >= 0; ) {
                text.append(piece, 0, read);
            }
            return text.toString();
        }
    }

    private static byte[] start(InputStream stream, int longest) throws IOException {
        if (stream == null) {
            return null;
        }
        try (InputStream input = stream) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            byte[] piece = new byte[PIECE];
            for (int read; bytes.size() < longest && (read = input.read(piece)) >= 0; ) {
                bytes.write(piece, 0, read);
            }
            return bytes.toByteArray();
        }
    }
}
