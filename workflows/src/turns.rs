//! Lets each of many parties do only a few things at once, so that none can crowd out the others.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Turns<Party> {
    at_once: usize,
    /// A party's line lasts for as long as someone is in it.
    lines: Mutex<HashMap<Party, Weak<Semaphore>>>,
}

/// Dropping it ends the turn.
pub type Turn = OwnedSemaphorePermit;

impl<Party: Clone + Eq + Hash> Turns<Party> {
    pub fn new(at_once: usize) -> Self {
        Self {
            at_once,
            lines: Mutex::default(),
        }
    }

    /// Waits only behind the same party's earlier calls.
    pub async fn take(&self, party: &Party) -> Turn {
        self.line(party)
            .acquire_owned()
            .await
            .expect("nothing closes a line")
    }

    /// `None` if the party would have to wait.
    pub fn try_take(&self, party: &Party) -> Option<Turn> {
        self.line(party).try_acquire_owned().ok()
    }

    fn line(&self, party: &Party) -> Arc<Semaphore> {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = lines.get(party).and_then(Weak::upgrade) {
            return line;
        }
        if lines.len() == lines.capacity() {
            lines.retain(|_, line| line.strong_count() > 0);
        }
        let line = Arc::new(Semaphore::new(self.at_once));
        lines.insert(party.clone(), Arc::downgrade(&line));
        line
    }
}
