//! Deletes old operations, idempotency keys, events, looking glass requests and readings. Operations and
//! keys go in batches, so that no lock is held for long.

use trunkline_entities::{
    Result, Store,
    billing::egress,
    events::{self, deliveries},
    monitoring::{looking_glass, readings},
    operations::{self, idempotency},
};

use super::Settings;

const BATCH_SIZE: usize = 1_000;

pub async fn run(store: &Store, settings: &Settings) -> Result<()> {
    let db = store.db();

    while idempotency::expire(db, settings.keep_idempotency_keys, BATCH_SIZE).await? > 0 {}
    // Deleting an operation deletes its idempotency key, so operations stay at least as long as
    // keys.
    let keep = settings.keep_operations.max(settings.keep_idempotency_keys);
    while operations::expire(db, keep, BATCH_SIZE).await? > 0 {}
    while events::expire(db, settings.keep_events).await? {}
    while deliveries::expire(db, settings.keep_events).await? {}
    egress::expire(db).await?;
    looking_glass::expire(db).await?;
    readings::expire(db).await
}
