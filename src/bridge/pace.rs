//! Sizes each fetch by what the rows so far have weighed. `Pace.java` does the same.

/// Nothing is known of the first rows, and each may be huge.
pub(super) const FIRST_ROWS: usize = 4;
/// Light rows may be followed by heavy ones, so a fetch is at most this many times the last.
const GROWTH: usize = 32;
const MOST_ROWS: usize = 8192;
const FETCH_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Pace {
    /// The number of rows in the last fetch, and the bytes of one on average.
    last: Option<(usize, usize)>,
}

impl Pace {
    pub fn record(&mut self, rows: usize, bytes: usize) {
        self.last = Some((rows, bytes / rows.max(1)));
    }

    /// `buffer_bytes` is what the caller sets aside for each row.
    pub fn next_rows(&self, buffer_bytes: usize, most: u64) -> usize {
        let rows = match self.last {
            Some((rows, weight)) => {
                (rows * GROWTH).min(FETCH_BYTES / weight.max(buffer_bytes).max(1))
            }
            None => FIRST_ROWS,
        };
        rows.min(MOST_ROWS)
            .min(usize::try_from(most).unwrap_or(usize::MAX))
            .max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_rows_come_in_ever_larger_fetches_and_heavy_ones_singly() {
        let mut pace = Pace::default();
        assert_eq!(pace.next_rows(100, u64::MAX), 4);
        pace.record(4, 400);
        assert_eq!(
            (pace.next_rows(100, u64::MAX), pace.next_rows(100, 7)),
            (128, 7)
        );
        pace.record(128, 128 * 10_000_000);
        assert_eq!(pace.next_rows(100, u64::MAX), 1);
    }
}
