//! Tracks whether Redis really delivers hints. A Redis that answers may still deliver none.

use std::{
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

#[derive(Default)]
pub struct DeliveryWatch {
    /// True if a worker was replaced because it got no hints, and no worker has got one since.
    pub is_stuck: AtomicBool,
    /// The time when Redis failed or was sent a hint, unless it has delivered a hint since.
    silent_since: Mutex<Option<Instant>>,
}

impl DeliveryWatch {
    pub fn expect_delivery(&self) {
        self.silent_since().get_or_insert_with(Instant::now);
    }

    pub fn note_delivery(&self) {
        *self.silent_since() = None;
        self.is_stuck.store(false, Ordering::Relaxed);
    }

    /// Returns how long a delivery has been due. A long silence proves no failure, because another
    /// server's worker may have got the hint.
    pub fn silence(&self) -> Duration {
        self.silent_since()
            .map(|since| since.elapsed())
            .unwrap_or_default()
    }

    fn silent_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.silent_since
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
