package anydb;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Writes the tagged values that src/bridge/jdbc/wire.rs reads. */
final class Reply {
    static final byte NULL = 0;
    static final byte FALSE = 1;
    static final byte TRUE = 2;
    static final byte LONG = 3;
    static final byte DOUBLE = 4;
    static final byte FLOAT = 5;
    static final byte DECIMAL = 6;
    static final byte TEXT = 7;
    static final byte BYTES = 8;
    static final byte LIST = 9;
    static final byte MAP = 10;

    private static final int FIRST_BYTES = 512;
    private static final int LARGEST_KEPT = 256 * 1024;

    private ByteBuffer data = ByteBuffer.allocate(FIRST_BYTES);

    /** Starts another reply in the same buffer, unless a huge value has stretched that. */
    Reply restart() {
        data = data.capacity() > LARGEST_KEPT ? ByteBuffer.allocate(FIRST_BYTES) : ByteBuffer.wrap(data.array());
        return this;
    }

    /** All that was written after the text or null at `start`, as a key for a map. */
    String afterFirstText(int start) {
        int from = start + (data.get(start) == NULL ? 1 : 5 + data.getInt(start + 1));
        return new String(data.array(), from, size() - from, StandardCharsets.ISO_8859_1);
    }

    Reply flag(boolean flag) {
        room(1).put(flag ? TRUE : FALSE);
        return this;
    }

    Reply number(long number) {
        room(9).put(LONG).putLong(number);
        return this;
    }

    /** An object of a class that has no tag goes as its text. */
    Reply value(Object value) {
        if (value == null) {
            room(1).put(NULL);
        } else if (value instanceof String) {
            // Most cells are, and the tests for interfaces below are slow.
            bytes(TEXT, ((String) value).getBytes(StandardCharsets.UTF_8));
        } else if (value instanceof Long || value instanceof Integer || value instanceof Short || value instanceof Byte) {
            number(((Number) value).longValue());
        } else if (value instanceof Boolean) {
            flag((Boolean) value);
        } else if (value instanceof Double) {
            room(9).put(DOUBLE).putDouble((Double) value);
        } else if (value instanceof Float) {
            room(5).put(FLOAT).putFloat((Float) value);
        } else if (value instanceof byte[]) {
            bytes(BYTES, (byte[]) value);
        } else if (value instanceof List) {
            room(1).put(LIST);
            number(((List<?>) value).size());
            ((List<?>) value).forEach(this::value);
        } else if (value instanceof Map) {
            room(1).put(MAP);
            number(((Map<?, ?>) value).size());
            ((Map<?, ?>) value).forEach((key, field) -> value(key).value(field));
        } else {
            boolean exact = value instanceof BigDecimal || value instanceof BigInteger;
            bytes(exact ? DECIMAL : TEXT, value.toString().getBytes(StandardCharsets.UTF_8));
        }
        return this;
    }

    Reply texts(List<String> texts) {
        number(texts.size());
        for (String text : texts) {
            value(text);
        }
        return this;
    }

    int size() {
        return data.position();
    }

    byte[] finish() {
        return Arrays.copyOf(data.array(), size());
    }

    private void bytes(byte tag, byte[] bytes) {
        room(5 + bytes.length).put(tag).putInt(bytes.length).put(bytes);
    }

    private ByteBuffer room(int needed) {
        if (data.remaining() < needed) {
            data = ByteBuffer.allocate(2 * size() + needed).put(data.array(), 0, size());
        }
        return data;
    }
}
