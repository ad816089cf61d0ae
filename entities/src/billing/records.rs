//! Hourly usage records. What a record bills never changes, and records are never deleted.

use std::time::Duration;

use trunkline_domain::{
    billing::{Month, UsageRecord},
    id::{FolderId, OrganizationId},
};

use super::tables::{
    span,
    usage_record::{Column, Entity, Model},
};
use crate::{
    Db, Error, Result,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

/// Lists a folder's records of one month, oldest first.
pub async fn list(
    db: &impl Db,
    folder: &FolderId,
    month: Month,
    page: PageRequest,
) -> Result<Page<UsageRecord>> {
    let query = Entity::find()
        .filter(Column::StartedAt.gte(month.start()))
        .filter(Column::StartedAt.lt(month.end()))
        .filter(Column::FolderId.eq(folder.as_str()));
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

/// Claims up to `limit` records that are due to be sent, and returns them oldest first.
/// No other server is given these records until `lease` has passed.
pub async fn claim(db: &impl Db, limit: i64, lease: Duration) -> Result<Vec<UsageRecord>> {
    let due = Entity::find()
        .select_only()
        .column(Column::Id)
        .filter(Column::SendAt.is_at_or_before(expr::now()))
        .order_by_asc(Column::SendAt)
        .order_by_asc(Column::Seq)
        .limit(limit as u64)
        .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
    let mut rows = Entity::update_many()
        .col_expr(Column::SendAt, expr::from_now(lease))
        .filter(Column::Id.in_subquery(due.into_query()))
        .exec_with_returning(db)
        .await?;
    rows.sort_by_key(|row| row.seq);
    rows.into_iter().map(UsageRecord::try_from).collect()
}

/// Records the outcome of sending. With no `retry`, the billing system has accepted the records.
/// Otherwise each is due again after one to two times that delay, so that the records of a failed
/// batch travel with other records next time.
pub async fn record_send_result(
    db: &impl Db,
    records: &[UsageRecord],
    retry: Option<Duration>,
) -> Result<()> {
    let seconds = retry.map(|delay| delay.as_secs_f64());
    let send_at = "now() + make_interval(secs => $1 * (1 + random()))";
    let ids = texts(records.iter().map(|record| &record.id));
    Entity::update_many()
        .col_expr(Column::SendAt, Expr::cust_with_values(send_at, [seconds]))
        .filter(Column::Id.eq_any(ids))
        .filter(Column::SendAt.is_not_null())
        .exec(db)
        .await?;
    Ok(())
}

/// Returns the organization to which a folder's usage is billed, even after both are deleted.
/// Returns `None` if the folder has had no usage.
pub async fn organization_of(db: &impl Db, folder: &FolderId) -> Result<Option<OrganizationId>> {
    let from_records = Entity::find()
        .select_only()
        .column(Column::OrganizationId)
        .filter(Column::FolderId.eq(folder.as_str()));
    let from_spans = span::Entity::find()
        .select_only()
        .column(span::Column::OrganizationId)
        .filter(span::Column::FolderId.eq(folder.as_str()));
    let select = from_records
        .into_query()
        .union(UnionType::All, from_spans.into_query())
        .limit(1)
        .take();
    let id: Option<String> = Sql::from_statement(&select).optional(db).await?;
    Ok(id.map(|id| id.parse()).transpose()?)
}

/// Whether an organization has had any usage, metered or not.
pub async fn has_usage(db: &impl Db, organization: &OrganizationId) -> Result<bool> {
    let records = Entity::find().filter(Column::OrganizationId.eq(organization.as_str()));
    let spans = span::Entity::find().filter(span::Column::OrganizationId.eq(organization.as_str()));
    let has_usage = Expr::exists(records.into_query()).or(Expr::exists(spans.into_query()));
    let select = Query::select().expr(has_usage).take();
    Sql::from_statement(&select).one(db).await
}

/// Counts the records that the billing system has not accepted yet.
pub async fn count_unsent(db: &impl Db) -> Result<i64> {
    let count = Entity::find()
        .select_only()
        .expr(Column::SendAt.count())
        .filter(Column::SendAt.is_not_null());
    Sql::from_query(count).one(db).await
}

impl TryFrom<Model> for UsageRecord {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            id: row.id,
            organization_id: row.organization_id,
            folder_id: row.folder_id,
            resource_id: row.resource_id,
            trunk_id: row.trunk_id,
            sku: row.sku,
            quantity: row.quantity,
            start_time: row.started_at,
            end_time: row.ended_at,
        })
    }
}
