//! Idempotency keys. Each belongs to one subject, so callers cannot collide with or probe each other's.

use std::time::Duration;

use trunkline_domain::id::{OperationId, Subject};

use crate::{Db, Result, Writes, db::sql::sql};

#[derive(Clone, Debug)]
pub struct Key {
    pub subject: Subject,
    pub key: String,
    /// A digest of the method, the path and the body.
    pub request: String,
}

/// It fails if the key is in use, after waiting for a request that is storing the same key at this moment.
pub fn store(key: &Key, operation: &OperationId) -> Writes {
    let insert = "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4)";
    sql!(
        insert,
        key.subject.as_str(),
        &key.key,
        &key.request,
        operation.as_str()
    )
    .into_writes()
}

/// The operation that the key started, and whether that was by the same request.
pub async fn find(db: &impl Db, key: &Key) -> Result<Option<(OperationId, bool)>> {
    let select = "SELECT operation_id, request IN ($3, '') FROM idempotency_keys WHERE subject = $1 AND key = $2";
    let found = sql!(select, key.subject.as_str(), &key.key, &key.request)
        .optional::<(String, bool)>(db)
        .await?;
    found
        .map(|(operation, same)| Ok((operation.parse()?, same)))
        .transpose()
}

/// Digests cannot be carried over to a new secret key. Any request with a known key then counts as its repeat, so that
/// no true repeat is refused or ordered twice.
pub(crate) async fn forget_requests(db: &impl Db) -> Result<()> {
    sql!("UPDATE idempotency_keys SET request = ''")
        .run(db)
        .await
        .map(drop)
}

/// Deletes up to `most` keys older than `age`. A key lasts at least as long as its operation is unfinished.
pub async fn expire(db: &impl Db, age: Duration, most: usize) -> Result<u64> {
    let delete = "DELETE FROM idempotency_keys WHERE operation_id IN (
        SELECT operation_id FROM idempotency_keys k JOIN operations o ON o.id = k.operation_id
        WHERE k.created_at < now() - make_interval(secs => $1) AND o.next_step IS NULL LIMIT $2 FOR UPDATE OF k SKIP LOCKED)";
    sql!(delete, age.as_secs_f64(), most as i64).run(db).await
}
