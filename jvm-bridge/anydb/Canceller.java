package anydb;

import java.sql.SQLException;
import java.sql.Statement;
import java.util.Timer;
import java.util.TimerTask;

/** Cancels a connection's statement. `watch` waits for a cancel under way, so none hits a later statement. */
final class Canceller {
    private static final long PATIENCE_MILLISECONDS = 20;

    private Statement running;
    /** The statement whose refusal is in the log already. */
    private Statement reported;

    synchronized void watch(Statement statement) {
        running = statement;
    }

    synchronized void cancel() {
        try {
            if (running != null) {
                running.cancel();
            }
        } catch (SQLException | RuntimeException | LinkageError refused) {
            // The caller's deadline then gives the connection up. A driver's message may hold a secret.
            if (reported != running) {
                reported = running;
                int code = refused instanceof SQLException ? ((SQLException) refused).getErrorCode() : 0;
                System.err.println("anydb: the driver could not cancel a statement ("
                        + refused.getClass().getSimpleName() + ", code " + code + "). The account may lack that right.");
            }
        }
    }

    /** Cancels the present statement if it is still running in a moment. */
    synchronized TimerTask cancelSoon() {
        final Statement meant = running;
        TimerTask task = new TimerTask() {
            @Override
            public void run() {
                synchronized (Canceller.this) {
                    if (running == meant) {
                        Canceller.this.cancel();
                    }
                }
            }
        };
        Clock.TIMER.schedule(task, PATIENCE_MILLISECONDS);
        return task;
    }

    /** Holds the timer, so that its thread starts at first need. */
    private static final class Clock {
        static final Timer TIMER = new Timer("anydb-cancel", true);
    }
}
