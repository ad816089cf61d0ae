//! Idempotency keys. Each key belongs to one subject, so a caller cannot collide with another
//! caller's keys or probe for them.

use std::time::Duration;

use trunkline_domain::id::{OperationId, Subject};

use super::tables::{
    idempotency_key::{ActiveModel, Column, Entity},
    operation,
};
use crate::{Db, Result, Writes, db::prelude::*};

#[derive(Clone, Debug)]
pub struct Key {
    pub subject: Subject,
    pub key: String,
    /// A digest of the method, the path and the body.
    pub request: String,
}

/// Returns the write that stores the key. The write fails if the key is in use. If another request
/// is storing the same key at this moment, the write first waits for that request's outcome.
pub fn store(key: &Key, operation: &OperationId) -> Writes {
    let row = ActiveModel {
        subject: Set(key.subject.to_string()),
        key: Set(key.key.clone()),
        request: Set(key.request.clone()),
        operation_id: Set(operation.to_string()),
        ..Default::default()
    };
    Sql::from_query(Entity::insert(row)).into_writes()
}

/// Returns the operation that was started with this key, and whether the same request started it.
pub async fn find(db: &impl Db, key: &Key) -> Result<Option<(OperationId, bool)>> {
    let id = (key.subject.to_string(), key.key.clone());
    let Some(row) = Entity::find_by_id(id).one(db).await? else {
        return Ok(None);
    };
    let is_same_request = row.request == key.request || row.request.is_empty();
    Ok(Some((row.operation_id.parse()?, is_same_request)))
}

/// Empties the stored digests, which cannot be carried over to a new secret key. Any request with
/// a known key then counts as a repeat, so that no true repeat is refused or ordered twice.
pub(crate) async fn forget_requests(db: &impl Db) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::Request, "".into())
        .exec(db)
        .await?;
    Ok(())
}

/// Deletes up to `limit` keys that are older than `age`, and returns how many it deleted.
/// A key is kept for as long as its operation is unfinished.
pub async fn expire(db: &impl Db, age: Duration, limit: usize) -> Result<u64> {
    let mut expired = Entity::find()
        .inner_join(operation::Entity)
        .select_only()
        .column(Column::OperationId)
        .filter(Column::CreatedAt.is_before(expr::ago(age)))
        .filter(operation::Column::NextStep.is_null())
        .limit(limit as u64)
        .into_query();
    expired.lock_with_tables_behavior(LockType::Update, [Entity], LockBehavior::SkipLocked);
    let deleted = Entity::delete_many()
        .filter(Column::OperationId.in_subquery(expired))
        .exec(db)
        .await?;
    Ok(deleted.rows_affected)
}
