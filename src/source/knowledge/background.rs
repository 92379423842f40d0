//! Something that a thread gathers bit by bit, and that a search may read before it is complete.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock};

use crate::model::Result;
use crate::source::side_read::spawn;

pub(super) struct Background<T>(Mutex<Option<Arc<Gathering<T>>>>);

pub(crate) struct Gathering<T> {
    pub gathered: RwLock<T>,
    generation: u64,
    started: Instant,
    /// When it ended, and for how long its result then stands.
    ended: Mutex<Option<(Instant, Duration)>>,
    has_ended: Condvar,
    is_stopped: AtomicBool,
}

impl<T> Default for Background<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Default + Send + Sync + 'static> Background<T> {
    /// The gathering for this generation of the catalog. `gather` tells how long its result stands.
    pub fn get_or_start(
        &self,
        generation: u64,
        gather: impl FnOnce(&Gathering<T>) -> Duration + Send + 'static,
    ) -> Result<Arc<Gathering<T>>> {
        let mut slot = self.0.lock();
        if let Some(current) = &*slot {
            let is_old = current
                .ended
                .lock()
                .is_some_and(|(at, lifetime)| at.elapsed() > lifetime);
            if current.generation == generation && !is_old {
                return Ok(current.clone());
            }
            current.is_stopped.store(true, Ordering::Relaxed);
        }
        let gathering = Arc::new(Gathering {
            gathered: RwLock::default(),
            generation,
            started: Instant::now(),
            ended: Mutex::default(),
            has_ended: Condvar::new(),
            is_stopped: AtomicBool::new(false),
        });
        let own = gathering.clone();
        spawn("gather", move || {
            let lifetime = gather(&own);
            *own.ended.lock() = Some((Instant::now(), lifetime));
            own.has_ended.notify_all();
        })?;
        Ok(slot.insert(gathering).clone())
    }

    pub fn current(&self, generation: u64) -> Option<Arc<Gathering<T>>> {
        self.0
            .lock()
            .clone()
            .filter(|current| current.generation == generation)
    }

    pub fn stop(&self) {
        if let Some(current) = &*self.0.lock() {
            current.is_stopped.store(true, Ordering::Relaxed);
        }
    }
}

impl<T> Gathering<T> {
    /// Waits until it has ended or has run for `patience`, and tells whether it has ended.
    pub fn wait(&self, patience: Duration) -> bool {
        let mut ended = self.ended.lock();
        self.has_ended.wait_while_until(
            &mut ended,
            |ended| ended.is_none(),
            self.started + patience,
        );
        ended.is_some()
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }
}
