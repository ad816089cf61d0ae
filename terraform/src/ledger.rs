//! Remembers what one run of Terraform has planned and made.
//!
//! A create takes over what an identical, earlier create made, because that is how a killed apply
//! is resumed. The ledger keeps that from harming a resource that the same run manages under
//! another address: two blocks may not share an identity, and what was taken over is not deleted.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use tokio::sync::OwnedMutexGuard;

#[derive(Default)]
pub struct Ledger {
    identities: Mutex<HashSet<String>>,
    entries: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Entry>>>>,
}

#[derive(Default)]
pub struct Entry {
    /// A create in this run has returned the resource as its own.
    pub is_created: bool,
}

impl Ledger {
    /// Returns false if another resource of this run has been planned with the same identity.
    pub fn claim(&self, identity: String) -> bool {
        self.identities.lock().expect("no panic").insert(identity)
    }

    /// Locks a resource's entry, so that its deletion and its takeover cannot overlap.
    pub async fn lock(&self, id: &str) -> OwnedMutexGuard<Entry> {
        let entry = {
            let mut entries = self.entries.lock().expect("no panic");
            entries.entry(id.to_owned()).or_default().clone()
        };
        entry.lock_owned().await
    }
}
