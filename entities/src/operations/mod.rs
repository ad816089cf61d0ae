//! Stores, locks and lists operations.
//!
//! An operation's row holds its workflow's whole position. A hint in Redis tells a worker to look
//! at an operation, and may be lost. The row therefore also has a due time, by which the sweeper
//! finds whatever is overdue. A parked operation has no due time, because it waits for its config
//! versions to be deployed.

mod filter;
pub mod idempotency;
pub mod journal;
pub mod submitted_forms;
pub(crate) mod tables;

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::{
    Refusal, Time,
    access::Target,
    id::{FolderId, OperationId, OrganizationId, ResourceId, Subject},
};

pub use self::filter::{AttentionFilter, Filter, Location};
use self::tables::operation::{Column, Entity, Model};
use crate::{
    Db, Error, Result, Tx, Writes,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

#[derive(Clone, Debug)]
pub struct Operation {
    pub id: OperationId,
    pub workflow: String,
    pub workflow_version: i32,
    pub verb: String,
    pub organization_id: OrganizationId,
    pub folder_id: FolderId,
    pub resource_id: ResourceId,
    pub created_by: Subject,
    pub created_at: Time,
    pub modified_at: Time,
    /// The workflow's own state, as JSON.
    pub state: Value,
    /// `None` once the operation is done. If `error` is set, this names a step of the rollback.
    pub next_step: Option<String>,
    pub error: Option<Refusal>,
    /// How many times in a row the next step has failed.
    pub failures: i32,
    /// `None` while the operation is parked on its versions.
    pub due_at: Option<Time>,
}

/// Where an operation stands after a transaction.
pub struct Position<'a> {
    pub operation: &'a mut Operation,
    /// `None` if the workflow's state has not changed.
    pub new_state: Option<Value>,
    /// The time until the operation is due, or `None` if it is parked.
    pub delay: Option<Duration>,
}

/// Names an operation that may be able to run. It also names the operation's organization, because
/// organizations take turns on the workers.
#[derive(Clone, Debug, PartialEq)]
pub struct Hint {
    pub operation: OperationId,
    pub organization: OrganizationId,
}

/// How long an operation that could run may go without a hint before it counts as overdue.
pub struct HintTimeouts {
    pub usual: Duration,
    /// Applies instead if the operation's organization has over 100 operations past `usual`.
    pub with_backlog: Duration,
}

impl Hint {
    /// Parses rows of an operation's id and its organization's id.
    pub(crate) fn from_rows(rows: Vec<(String, String)>) -> Result<Vec<Self>> {
        let hint = |(operation, organization): &(String, String)| {
            Ok(Self {
                operation: operation.parse()?,
                organization: organization.parse()?,
            })
        };
        rows.iter().map(hint).collect()
    }
}

impl Operation {
    pub fn hint(&self) -> Hint {
        Hint {
            operation: self.id.clone(),
            organization: self.organization_id.clone(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.next_step.is_none()
    }

    /// What a caller needs a permission on to act on this operation.
    pub fn target(&self) -> Target<'_> {
        Target::Folder(&self.organization_id, &self.folder_id)
    }
}

/// Inserts the operation as due now, and sends `writes` in the same statement.
pub async fn insert(db: &impl Db, operation: &Operation, writes: Writes) -> Result<()> {
    let values = [
        (Column::Id, operation.id.as_str().into()),
        (Column::Workflow, operation.workflow.as_str().into()),
        (Column::WorkflowVersion, operation.workflow_version.into()),
        (Column::Verb, operation.verb.as_str().into()),
        (
            Column::OrganizationId,
            operation.organization_id.as_str().into(),
        ),
        (Column::FolderId, operation.folder_id.as_str().into()),
        (Column::ResourceId, operation.resource_id.as_str().into()),
        (Column::CreatedBy, operation.created_by.as_str().into()),
        (Column::CreatedAt, operation.created_at.into()),
        (Column::ModifiedAt, operation.created_at.into()),
        (Column::State, operation.state.clone().into()),
        (Column::NextStep, operation.next_step.clone().into()),
        (Column::DueAt, expr::now()),
    ];
    let insert = Sql::from_statement(&expr::insert(Entity, values));
    writes.with(insert).run(db).await?;
    Ok(())
}

pub async fn get(db: &impl Db, id: &OperationId) -> Result<Option<Operation>> {
    read_one(db, built_once!(by_id(), id.as_str())).await
}

pub async fn get_many(
    db: &impl Db,
    ids: impl IntoIterator<Item = &OperationId>,
) -> Result<Vec<Operation>> {
    read(db, Entity::find().filter(Column::Id.eq_any(texts(ids)))).await
}

/// Locks the operation's row. Only the holder of this lock may advance the operation.
pub async fn lock(tx: &Tx, id: &OperationId) -> Result<Option<Operation>> {
    read_one(tx, built_once!(by_id().lock_exclusive(), id.as_str())).await
}

/// Like `lock`, but returns `None` for an operation that is done or is backing off.
pub async fn lock_if_due(tx: &Tx, id: &OperationId) -> Result<Option<Operation>> {
    fn if_due() -> Select<Entity> {
        let is_parked = Column::DueAt.is_null();
        let is_due = Column::DueAt.is_at_or_before(expr::clock_timestamp());
        by_id()
            .filter(Column::NextStep.is_not_null())
            .filter(is_parked.or(is_due))
    }
    read_one(tx, built_once!(if_due().lock_exclusive(), id.as_str())).await
}

/// Locks the first `limit` `candidates` that can share a transaction with `first`: those of its
/// organization that are due for the same step of the same workflow, and have never failed it.
/// It passes over an operation that is locked.
///
/// If it finds any, the transaction's later statements wait only briefly for a lock. A batch holds
/// several clusters, and must not keep them all while it waits for one.
pub async fn lock_peers(
    tx: &Tx,
    first: &Operation,
    candidates: &[OperationId],
    limit: usize,
) -> Result<Vec<Operation>> {
    // With `next_step = $6`, Postgres might scan the partial index of all unfinished operations.
    let select = "
        WITH peers AS MATERIALIZED (
            SELECT * FROM operations
            WHERE id = ANY($1) AND id <> $2 AND organization_id = $3
              AND workflow = $4 AND workflow_version = $5 AND next_step IS NOT DISTINCT FROM $6
              AND error IS NULL AND failures = 0 AND (due_at IS NULL OR due_at <= clock_timestamp())
            ORDER BY array_position($1, id) LIMIT $7 FOR UPDATE SKIP LOCKED)
        SELECT *, set_config('lock_timeout', '200ms', true) FROM peers";
    let select = sql!(
        select,
        texts(candidates),
        first.id.as_str(),
        first.organization_id.as_str(),
        &first.workflow,
        first.workflow_version,
        first.next_step.clone(),
        limit as i64
    );
    let rows = select.models::<Model>(tx).await?;
    rows.into_iter().map(Operation::try_from).collect()
}

/// Stores the position of an operation whose state has not changed. It is due after `delay`.
pub async fn save(
    tx: &Tx,
    operation: &mut Operation,
    delay: Duration,
    writes: Writes,
) -> Result<()> {
    let position = Position {
        operation,
        new_state: None,
        delay: Some(delay),
    };
    save_all(tx, vec![position], writes).await
}

/// Stores the positions, and updates each operation's `state` and `modified_at`. Sends `writes` in
/// the same statement.
pub async fn save_all(tx: &Tx, positions: Vec<Position<'_>>, writes: Writes) -> Result<()> {
    let update = "
        UPDATE operations o
        SET state = coalesce(new.state, o.state), next_step = new.next_step, error = new.error,
            failures = new.failures, due_at = now() + make_interval(secs => new.delay),
            modified_at = statement_timestamp(), hinted_at = now()
        FROM jsonb_to_recordset($2)
            AS new (id text, state jsonb, next_step text, error jsonb, failures integer, delay float8)
        WHERE o.id = ANY($1) AND o.id = new.id
        RETURNING modified_at";
    let to_row = |position: &Position| {
        let operation = &position.operation;
        json!({
            "id": operation.id,
            "state": position.new_state,
            "next_step": operation.next_step,
            "error": operation.error,
            "failures": operation.failures,
            "delay": position.delay.map(|delay| delay.as_secs_f64()),
        })
    };
    let ids = texts(positions.iter().map(|position| &position.operation.id));
    let rows = Value::from_iter(positions.iter().map(to_row));
    let modified_at = writes.with(sql!(update, ids, rows)).one(tx).await?;
    for position in positions {
        position.operation.modified_at = modified_at;
        if let Some(state) = position.new_state {
            position.operation.state = state;
        }
    }
    Ok(())
}

/// Returns up to `limit` operations that could run but have had no hint for too long, and marks
/// them as hinted. Organizations take turns, so one backlog cannot fill the whole limit.
///
/// A parked operation could run when all its versions are deployed and it waits for no device, or
/// when one of its versions must be rolled back.
pub async fn claim_overdue(
    db: &impl Db,
    timeouts: HintTimeouts,
    limit: usize,
) -> Result<Vec<Hint>> {
    let claim = "
        WITH overdue AS MATERIALIZED (
            SELECT id, hinted_at, count(*) OVER (PARTITION BY organization_id) AS backlog,
                   row_number() OVER (PARTITION BY organization_id ORDER BY hinted_at) AS turn
            FROM operations o
            WHERE next_step IS NOT NULL AND hinted_at < now() - make_interval(secs => $1)
              AND coalesce(due_at <= now(), (
                  SELECT bool_and(v.version <= c.deployed)
                         AND NOT EXISTS (SELECT FROM missed_changes
                                         WHERE operation_id = o.id AND awaited)
                      OR bool_or(o.error IS NULL AND v.version IS NOT DISTINCT FROM c.to_roll_back)
                  FROM versions v JOIN clusters c ON c.id = v.cluster_id
                  WHERE v.operation_id = o.id), true))
        UPDATE operations SET hinted_at = now() WHERE id = ANY(ARRAY(
            SELECT id FROM operations
            WHERE hinted_at < now() - make_interval(secs => $1) AND id = ANY(ARRAY(
                SELECT id FROM overdue
                WHERE backlog <= 100 OR hinted_at < now() - make_interval(secs => $2)
                ORDER BY turn, hinted_at LIMIT $3))
            FOR UPDATE SKIP LOCKED))
        RETURNING id, organization_id";
    let claim = sql!(
        claim,
        timeouts.usual.as_secs_f64(),
        timeouts.with_backlog.as_secs_f64(),
        limit as i64
    );
    Hint::from_rows(claim.all(db).await?)
}

/// Lists operations, newest first.
pub async fn list(db: &impl Db, filter: Filter<'_>, page: PageRequest) -> Result<Page<Operation>> {
    page.fetch(db, filter.select(), Column::Seq, Order::Desc)
        .await
}

/// Counts operations, and stops at `limit` if there is one.
pub async fn count(db: &impl Db, filter: Filter<'_>, limit: Option<u64>) -> Result<i64> {
    let matching = filter
        .select()
        .select_only()
        .column(Column::Seq)
        .limit(limit);
    let mut count = Query::select();
    count
        .expr(Expr::cust("count(*)"))
        .from_subquery(matching.into_query(), "matching");
    Sql::from_statement(&count).one(db).await
}

pub async fn any_unfinished(db: &impl Db) -> Result<bool> {
    // Ordering by `hinted_at` makes Postgres use the small index of unfinished operations.
    let first: Option<Time> = Entity::find()
        .select_only()
        .column(Column::HintedAt)
        .filter(Column::NextStep.is_not_null())
        .order_by_asc(Column::HintedAt)
        .into_tuple()
        .one(db)
        .await?;
    Ok(first.is_some())
}

pub async fn unfinished(db: &impl Db) -> Result<Vec<Operation>> {
    read(db, Entity::find().filter(Column::NextStep.is_not_null())).await
}

/// Deletes up to `limit` operations that finished more than `age` ago, with their journals,
/// versions and idempotency keys. Returns how many operations it deleted.
pub async fn expire(db: &impl Db, age: Duration, limit: usize) -> Result<u64> {
    let expired = Entity::find()
        .select_only()
        .column(Column::Id)
        .filter(Column::CreatedAt.is_before(expr::ago(age)))
        .filter(Column::ModifiedAt.is_before(expr::ago(age)))
        .filter(Column::NextStep.is_null())
        .limit(limit as u64)
        .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
    let deleted = Entity::delete_many()
        .filter(Column::Id.in_subquery(expired.into_query()))
        .exec(db)
        .await?;
    Ok(deleted.rows_affected)
}

fn by_id() -> Select<Entity> {
    Entity::find().filter(Column::Id.eq_parameter(1))
}

async fn read_one(db: &impl Db, select: Sql) -> Result<Option<Operation>> {
    let row = select.models::<Model>(db).await?.pop();
    row.map(Operation::try_from).transpose()
}

async fn read(db: &impl Db, select: Select<Entity>) -> Result<Vec<Operation>> {
    let rows = select.all(db).await?;
    rows.into_iter().map(Operation::try_from).collect()
}

impl TryFrom<Model> for Operation {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            id: row.id.parse()?,
            workflow: row.workflow,
            workflow_version: row.workflow_version,
            verb: row.verb,
            organization_id: row.organization_id.parse()?,
            folder_id: row.folder_id.parse()?,
            resource_id: row.resource_id.parse()?,
            created_by: row.created_by.parse()?,
            created_at: row.created_at,
            modified_at: row.modified_at,
            state: row.state,
            next_step: row.next_step,
            error: row.error.map(serde_json::from_value).transpose()?,
            failures: row.failures,
            due_at: row.due_at,
        })
    }
}
