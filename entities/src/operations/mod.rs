//! Operations. The row is the workflow's whole position, and its due time is the outbox.

pub mod idempotency;
pub mod journal;

use std::{ops::RangeInclusive, time::Duration};

use sea_orm::{
    ColumnTrait, Condition, EntityTrait, FromQueryResult, Order, QueryFilter, QuerySelect,
    QueryTrait, sea_query::Expr,
};
use serde_json::Value;
use trunkline_domain::{
    Refusal, Time,
    id::{ClusterId, FolderId, OperationId, OrganizationId, ResourceId, Subject},
    marker::Version,
};

use crate::{
    Db, Error, Result, Tx, Writes,
    db::{
        page::{Page, PageRequest},
        sql::{sql, texts},
    },
    tables::operation::{Column, Entity, Model},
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
    /// The workflow's own type, as JSON.
    pub state: Value,
    /// `None` once it is done. With an error, it is a step of the rollback.
    pub next_step: Option<String>,
    pub error: Option<Refusal>,
    /// Of the next step, in a row.
    pub failures: i32,
    /// `None` while it is parked on its versions.
    pub due_at: Option<Time>,
}

/// Names an operation that may be able to run, and the organization in whose turn it does.
#[derive(Clone, Debug, PartialEq)]
pub struct Hint {
    pub operation: OperationId,
    pub organization: OrganizationId,
}

/// How long an operation that could run may go without a hint.
pub struct Patience {
    pub usual: Duration,
    /// Where its organization has over 100 such operations.
    pub in_a_crowd: Duration,
}

#[derive(Default)]
pub struct Filter<'a> {
    pub resource: Option<&'a str>,
    pub created_by: Option<&'a str>,
    pub done: Option<bool>,
    pub failed: Option<bool>,
    /// Only those in these folders.
    pub folders: Option<Vec<FolderId>>,
    /// Its id, its resource's id, who asked, or part of the resource's name.
    pub text: Option<&'a str>,
    /// What the workflow's name has before its dot, such as `trunk`.
    pub workflows: Option<&'a str>,
    pub snags: Option<AttentionFilter>,
}

/// The unfinished operations that have any of these.
#[derive(Default)]
pub struct AttentionFilter {
    pub retrying: bool,
    pub older_than: Option<Duration>,
    /// It has published one of these.
    pub versions: Vec<(ClusterId, RangeInclusive<Version>)>,
}

impl Hint {
    pub(crate) fn of_rows(rows: Vec<(String, String)>) -> Result<Vec<Self>> {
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

    pub fn target(&self) -> trunkline_domain::access::Target<'_> {
        trunkline_domain::access::Target::Folder(&self.organization_id, &self.folder_id)
    }
}

/// Inserts it as due now.
pub async fn insert(db: &impl Db, operation: &Operation, along: Writes) -> Result<()> {
    let insert = sql!(
        "INSERT INTO operations (id, workflow, workflow_version, verb, organization_id, folder_id, resource_id,
                                 created_by, created_at, modified_at, state, next_step, due_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $9, $10, $11, now())",
        operation.id.as_str(),
        &operation.workflow,
        operation.workflow_version,
        &operation.verb,
        operation.organization_id.as_str(),
        operation.folder_id.as_str(),
        operation.resource_id.as_str(),
        operation.created_by.as_str(),
        operation.created_at,
        operation.state.clone(),
        operation.next_step.clone(),
    );
    along.with(insert).run(db).await.map(drop)
}

pub async fn get(db: &impl Db, id: &OperationId) -> Result<Option<Operation>> {
    let select = sql!("SELECT * FROM operations WHERE id = $1", id.as_str());
    Model::find_by_statement(select.0)
        .one(db)
        .await?
        .map(Operation::try_from)
        .transpose()
}

pub async fn get_many(
    db: &impl Db,
    ids: impl IntoIterator<Item = &OperationId>,
) -> Result<Vec<Operation>> {
    let select = sql!("SELECT * FROM operations WHERE id = ANY($1)", texts(ids));
    Model::find_by_statement(select.0)
        .all(db)
        .await?
        .into_iter()
        .map(Operation::try_from)
        .collect()
}

/// The step fence: whoever holds this lock is the only one to move the operation.
pub async fn lock(tx: &Tx, id: &OperationId) -> Result<Option<Operation>> {
    Entity::find_by_id(id.as_str())
        .lock_exclusive()
        .one(tx)
        .await?
        .map(Operation::try_from)
        .transpose()
}

/// Like `lock`, but gives nothing for an operation that is done or backing off.
pub async fn lock_if_due(tx: &Tx, id: &OperationId) -> Result<Option<Operation>> {
    let select = "SELECT * FROM operations
                  WHERE id = $1 AND next_step IS NOT NULL AND (due_at IS NULL OR due_at <= clock_timestamp()) FOR UPDATE";
    Model::find_by_statement(sql!(select, id.as_str()).0)
        .one(tx)
        .await?
        .map(Operation::try_from)
        .transpose()
}

/// Stores its position. It is due after `delay`, or parked if there is none.
pub async fn save(
    tx: &Tx,
    operation: &mut Operation,
    delay: Option<Duration>,
    along: Writes,
) -> Result<()> {
    let update = sql!(
        "UPDATE operations SET state = $2, next_step = $3, error = $4, failures = $5,
                               due_at = now() + make_interval(secs => $6), modified_at = clock_timestamp(), hinted_at = now()
         WHERE id = $1 RETURNING modified_at",
        operation.id.as_str(),
        operation.state.clone(),
        operation.next_step.clone(),
        operation.error.as_ref().map(serde_json::to_value).transpose()?,
        operation.failures,
        delay.map(|delay| delay.as_secs_f64()),
    );
    operation.modified_at = along.with(update).one(tx).await?;
    Ok(())
}

/// Marks as hinted, and returns, the operations that could run but have had no hint for too long. Organizations take turns.
/// A parked one could run when all its versions are deployed and it waits for no device, or when one of them is to be
/// rolled back.
pub async fn claim_overdue(db: &impl Db, patience: Patience, most: usize) -> Result<Vec<Hint>> {
    let claim = "WITH overdue AS MATERIALIZED (
        SELECT id, hinted_at, count(*) OVER (PARTITION BY organization_id) AS crowd,
               row_number() OVER (PARTITION BY organization_id ORDER BY hinted_at) AS place
        FROM operations o
        WHERE next_step IS NOT NULL AND hinted_at < now() - make_interval(secs => $1)
          AND coalesce(due_at <= now(), (
              SELECT bool_and(v.version <= c.deployed) AND NOT EXISTS (SELECT FROM missed_changes WHERE operation_id = o.id AND awaited)
                     OR bool_or(o.error IS NULL AND v.version IS NOT DISTINCT FROM c.to_roll_back)
              FROM versions v JOIN clusters c ON c.id = v.cluster_id WHERE v.operation_id = o.id), true))
        UPDATE operations SET hinted_at = now() WHERE id = ANY(ARRAY(
            SELECT id FROM operations WHERE hinted_at < now() - make_interval(secs => $1) AND id = ANY(ARRAY(
                SELECT id FROM overdue WHERE crowd <= 100 OR hinted_at < now() - make_interval(secs => $2)
                ORDER BY place, hinted_at LIMIT $3))
            FOR UPDATE SKIP LOCKED)) RETURNING id, organization_id";
    let claim = sql!(
        claim,
        patience.usual.as_secs_f64(),
        patience.in_a_crowd.as_secs_f64(),
        most as i64
    );
    Hint::of_rows(claim.all(db).await?)
}

/// Newest first.
pub async fn list(db: &impl Db, filter: Filter<'_>, page: PageRequest) -> Result<Page<Operation>> {
    let is_null = |column: Column, null| {
        if null {
            column.is_null()
        } else {
            column.is_not_null()
        }
    };
    let matches = "($1 IN (id, resource_id, created_by)
                    OR strpos(lower(concat_ws(' ', state #>> '{before,name}', state #>> '{after,name}', state #>> '{after,spec,trunk_name}')), lower($1)) > 0)";
    let query = Entity::find()
        .apply_if(filter.text, |query, text| {
            query.filter(Expr::cust_with_values(matches, [text]))
        })
        .apply_if(filter.workflows, |query, name| {
            query.filter(Expr::cust_with_values(
                "split_part(workflow, '.', 1) = $1",
                [name],
            ))
        })
        .apply_if(filter.snags, |query, snags| {
            query
                .filter(Column::NextStep.is_not_null())
                .filter(snags.condition())
        })
        .apply_if(filter.folders, |query, folders| {
            query.filter(Column::FolderId.is_in(texts(folders)))
        })
        .apply_if(filter.resource, |query, resource| {
            query.filter(Column::ResourceId.eq(resource))
        })
        .apply_if(filter.created_by, |query, subject| {
            query.filter(Column::CreatedBy.eq(subject))
        })
        .apply_if(filter.done, |query, done| {
            query.filter(is_null(Column::NextStep, done))
        })
        .apply_if(filter.failed, |query, failed| {
            query.filter(is_null(Column::Error, !failed))
        });
    page.fetch(db, query, Column::Seq, Order::Desc).await
}

pub async fn any_unfinished(db: &impl Db) -> Result<bool> {
    // The order makes Postgres use the small index.
    Ok(
        sql!("SELECT FROM operations WHERE next_step IS NOT NULL ORDER BY hinted_at LIMIT 1")
            .run(db)
            .await?
            > 0,
    )
}

pub async fn unfinished(db: &impl Db) -> Result<Vec<Operation>> {
    Entity::find()
        .filter(Column::NextStep.is_not_null())
        .all(db)
        .await?
        .into_iter()
        .map(Operation::try_from)
        .collect()
}

/// Deletes up to `most` operations that finished more than `age` ago, with their journals, versions and keys.
pub async fn expire(db: &impl Db, age: Duration, most: usize) -> Result<u64> {
    let delete = "DELETE FROM operations WHERE id IN (
        SELECT id FROM operations, (SELECT now() - make_interval(secs => $1) AS cutoff) c
        WHERE created_at < cutoff AND modified_at < cutoff AND next_step IS NULL LIMIT $2 FOR UPDATE OF operations SKIP LOCKED)";
    sql!(delete, age.as_secs_f64(), most as i64).run(db).await
}

impl AttentionFilter {
    fn condition(self) -> Condition {
        let published = |(cluster, versions): (ClusterId, RangeInclusive<Version>)| {
            let values: [sea_orm::Value; 3] = [
                cluster.as_str().into(),
                (*versions.start()).into(),
                (*versions.end()).into(),
            ];
            Expr::cust_with_values(
                "id IN (SELECT operation_id FROM versions WHERE cluster_id = $1 AND version BETWEEN $2 AND $3)",
                values,
            )
        };
        let own = Condition::any()
            .add(if self.retrying {
                Column::Failures.gt(0)
            } else {
                Expr::cust("false")
            })
            .add_option(
                self.older_than
                    .map(|age| Column::CreatedAt.lt(trunkline_domain::now() - age)),
            );
        self.versions
            .into_iter()
            .map(published)
            .fold(own, Condition::add)
    }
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
