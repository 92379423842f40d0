package anydb;

import java.sql.ResultSet;
import java.sql.SQLException;

/** Sizes each fetch by what the rows so far have weighed, by the rule of src/bridge/pace.rs. */
final class Pace {
    private static final int GROWTH = 32;
    private static final int MOST_ROWS = 4096;
    private static final int FETCH_BYTES = 2 << 20;
    /** What the JVM adds to each cell that a driver holds. */
    private static final int CELL_OVERHEAD = 24;

    private int size;
    private int taken;
    private long bytes;

    Pace(int firstSize) {
        size = firstSize;
    }

    void add(int cellBytes) {
        bytes += cellBytes + CELL_OVERHEAD;
    }

    /** Once the driver's last fetch is used up, sets the size of its next. */
    void beforeRow(ResultSet rows) throws SQLException {
        if (taken == size) {
            long fitting = FETCH_BYTES / Math.max(bytes / size, 1);
            size = (int) Math.max(Math.min(fitting, Math.min(size * GROWTH, MOST_ROWS)), 1);
            rows.setFetchSize(size);
            taken = 0;
            bytes = 0;
        }
        taken++;
    }
}
