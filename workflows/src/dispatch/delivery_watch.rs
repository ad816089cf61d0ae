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
    /// True if a worker was replaced because it received no hints, and no worker has received one
    /// since.
    pub is_stuck: AtomicBool,
    /// When Redis first failed or was sent a hint after its last delivery. `None` if no delivery is
    /// expected.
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
