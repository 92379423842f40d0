//! Counts each key's or address's requests in a window.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct RateLimit {
    most: u32,
    window: Duration,
    counts: Mutex<HashMap<String, (Instant, u32)>>,
}

pub struct Exceeded {
    pub seconds_left: u64,
    pub message: String,
}

impl RateLimit {
    pub fn new(most: u32, window: Duration) -> Self {
        Self {
            most,
            window,
            counts: Mutex::default(),
        }
    }

    pub fn count(&self, who: &str, requests: usize) -> Result<(), Exceeded> {
        if self.most == 0 {
            return Ok(());
        }
        let mut counts = self.counts.lock();
        let (since, count) = counts.entry(who.to_owned()).or_insert((Instant::now(), 0));
        if since.elapsed() >= self.window {
            (*since, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(requests as u32);
        if *count <= self.most {
            return Ok(());
        }
        let seconds_left = self.window.saturating_sub(since.elapsed()).as_secs() + 1;
        let message = format!(
            "Over the limit of {} requests in {:?} (--rate-limit-max). Try again in {seconds_left} s.",
            self.most, self.window
        );
        Err(Exceeded {
            seconds_left,
            message,
        })
    }

    pub fn forget_old(&self) {
        self.counts
            .lock()
            .retain(|_, (since, _)| since.elapsed() < self.window);
    }
}
