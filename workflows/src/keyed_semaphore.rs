//! A semaphore for each key, such as an organization or a token. Each key may do only a few things
//! at once, so that none can crowd out the others.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct KeyedSemaphore<Key> {
    permits_per_key: usize,
    /// A key's semaphore lives only while someone holds or awaits one of its permits.
    semaphores: Mutex<HashMap<Key, Weak<Semaphore>>>,
}

/// Dropping a permit gives it back.
pub type Permit = OwnedSemaphorePermit;

impl<Key: Clone + Eq + Hash> KeyedSemaphore<Key> {
    pub fn new(permits_per_key: usize) -> Self {
        Self {
            permits_per_key,
            semaphores: Mutex::default(),
        }
    }

    /// Waits for a permit. Only earlier calls with the same key can delay this one.
    pub async fn acquire(&self, key: &Key) -> Permit {
        self.semaphore(key)
            .acquire_owned()
            .await
            .expect("nothing closes the semaphore")
    }

    /// Returns `None` if the key has no free permit.
    pub fn try_acquire(&self, key: &Key) -> Option<Permit> {
        self.semaphore(key).try_acquire_owned().ok()
    }

    fn semaphore(&self, key: &Key) -> Arc<Semaphore> {
        let mut semaphores = self
            .semaphores
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(semaphore) = semaphores.get(key).and_then(Weak::upgrade) {
            return semaphore;
        }
        // Remove the unused entries whenever the map would otherwise have to grow.
        if semaphores.len() == semaphores.capacity() {
            semaphores.retain(|_, semaphore| semaphore.strong_count() > 0);
        }
        let semaphore = Arc::new(Semaphore::new(self.permits_per_key));
        semaphores.insert(key.clone(), Arc::downgrade(&semaphore));
        semaphore
    }
}
