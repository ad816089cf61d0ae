//! Deletes old operations, idempotency keys and readings, a few at a time so that no lock is held for long.

use trunkline_entities::{
    Result, Store,
    monitoring::{looking_glass, readings},
    operations::{self, idempotency},
};

use super::Settings;

const BATCH: usize = 1_000;

pub async fn run(store: &Store, settings: &Settings) -> Result<()> {
    let db = store.db();

    while idempotency::expire(db, settings.keep_idempotency_keys, BATCH).await? > 0 {}
    // A key goes with its operation, so the operation stays for at least as long.
    let keep = settings.keep_operations.max(settings.keep_idempotency_keys);
    while operations::expire(db, keep, BATCH).await? > 0 {}
    looking_glass::expire(db).await?;
    readings::expire(db).await
}
