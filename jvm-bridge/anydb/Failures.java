package anydb;

import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;

/** Sorts what a driver throws, and words it. */
final class Failures {
    // The kinds, as in src/bridge/jdbc/wire.rs.
    private static final int DATABASE = 0;
    private static final int UNSUPPORTED = 1;
    private static final int OUT_OF_MEMORY = 2;
    private static final int MISSING_CLASS = 3;
    private static final int NEWER_JAVA = 4;
    private static final int FAULT = 5;
    private static final int CERTIFICATE = 6;

    private static final int MOST_CAUSES = 6;

    private Failures() {}

    /** Writes the kind, the message with its causes, the SQLSTATE and the vendor's code. */
    static Reply describe(Throwable failure, Reply reply) {
        StringBuilder message = new StringBuilder();
        SQLException reported = null;
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < MOST_CAUSES; depth++, cause = cause.getCause()) {
            if (cause instanceof SQLException && (reported == null || reported.getSQLState() == null)) {
                reported = (SQLException) cause;
            }
            String own = cause.getMessage();
            if (own == null || message.indexOf(own) < 0 || cause instanceof java.net.UnknownHostException) {
                message.append(depth == 0 ? "" : "; caused by ");
                message.append(cause instanceof SQLException && own != null ? own : cause.toString());
            }
        }
        reply.number(kind(failure, reported != null)).value(message.toString());
        return reply.value(reported == null ? null : reported.getSQLState())
                .number(reported == null ? 0 : reported.getErrorCode());
    }

    private static int kind(Throwable failure, boolean reported) {
        if (failure instanceof OutOfMemoryError || failure.getCause() instanceof OutOfMemoryError) {
            return OUT_OF_MEMORY;
        } else if (failure instanceof SQLFeatureNotSupportedException
                || failure instanceof UnsupportedOperationException
                || failure instanceof AbstractMethodError) {
            return UNSUPPORTED;
        } else if (reported) {
            return DATABASE;
        } else if (failure instanceof UnsupportedClassVersionError) {
            return NEWER_JAVA;
        } else if (failure instanceof NoClassDefFoundError || failure instanceof UnsatisfiedLinkError) {
            return MISSING_CLASS;
        } else if (failure instanceof java.security.GeneralSecurityException) {
            return CERTIFICATE;
        }
        return FAULT;
    }
}
