//! Remembers what one run of Terraform has planned and made.
//!
//! A create takes over what an identical, earlier create made, because that is how a killed apply
//! is resumed. The ledger keeps that from harming a resource that the state has under another
//! address: two blocks may not share an identity or an id, and what was taken over is not deleted.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use tokio::sync::OwnedMutexGuard;

#[derive(Default)]
pub struct Ledger {
    claims: Mutex<HashSet<(String, Claim)>>,
    entries: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Entry>>>>,
}

/// Something that only one resource of a type may have in a run.
#[derive(PartialEq, Eq, Hash)]
pub enum Claim {
    /// The id of an object in the state.
    Id(String),
    /// The identity that a block asks for.
    Identity(String),
    /// An identity that a create takes, or that an update gives up. Terraform runs the two in any
    /// order, so the create could take the other block's resource over.
    Handover(String),
}

#[derive(Default)]
pub struct Entry {
    /// A create in this run has returned the resource as its own.
    pub is_created: bool,
}

impl Ledger {
    /// Returns false if another resource of this type has made the same claim.
    pub fn claim(&self, type_name: &str, claim: Claim) -> bool {
        let mut claims = self.claims.lock().expect("no panic");
        claims.insert((type_name.to_owned(), claim))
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
