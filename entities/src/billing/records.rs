//! Hourly usage records. They never change, and are kept for good.

use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, Order, QueryFilter};
use trunkline_domain::{
    billing::{Month, UsageRecord},
    id::{FolderId, OrganizationId},
};

use crate::{
    Db, Error, Result,
    db::{
        page::{Page, PageRequest},
        sql::{sql, texts},
    },
    tables::usage_record::{Column, Entity, Model},
};

/// Whose usage a statement adds up.
pub enum Payer {
    Folder(FolderId),
    /// All its folders, deleted ones too.
    Organization(OrganizationId),
}

/// One resource's use of one SKU in one folder and month.
pub struct Total {
    pub folder: String,
    pub folder_name: String,
    pub resource: String,
    pub name: String,
    pub description: String,
    pub sku: String,
    pub unit_seconds: i64,
}

/// Oldest first.
pub async fn list(
    db: &impl Db,
    folder: &FolderId,
    month: Month,
    page: PageRequest,
) -> Result<Page<UsageRecord>> {
    let in_month = Entity::find()
        .filter(Column::StartedAt.gte(month.start()))
        .filter(Column::StartedAt.lt(month.end()));
    page.fetch(
        db,
        in_month.filter(Column::FolderId.eq(folder.as_str())),
        Column::Seq,
        Order::Asc,
    )
    .await
}

/// The names come from the audit trail, which still has them after a deletion or a move.
pub async fn totals(db: &impl Db, payer: &Payer, month: Month) -> Result<Vec<Total>> {
    let (column, id) = match payer {
        Payer::Folder(id) => ("folder_id", id.as_str()),
        Payer::Organization(id) => ("organization_id", id.as_str()),
    };
    let select = format!(
        "SELECT folder_id, coalesce((SELECT name FROM folders WHERE id = totals.folder_id), deleted_as, ''),
                resource_id, coalesce(last->>'name', ''), coalesce(last->>'description', ''), sku, unit_seconds
        FROM (SELECT folder_id, resource_id, trunk_id, sku,
                     sum(quantity * extract(epoch FROM ended_at - started_at))::bigint AS unit_seconds
              FROM (SELECT folder_id, resource_id, min(trunk_id) OVER (PARTITION BY folder_id, resource_id) AS trunk_id,
                           sku, quantity, started_at, ended_at
                    FROM usage_records WHERE {column} = $1 AND started_at >= $2 AND started_at < $3) month
              GROUP BY 1, 2, 3, 4) totals
        LEFT JOIN LATERAL (SELECT after AS last FROM audit_trail
                           WHERE target = resource_id AND error IS NULL AND after->>'folder_id' = totals.folder_id
                           ORDER BY seq DESC LIMIT 1) named ON true
        LEFT JOIN LATERAL (SELECT before->>'name' AS deleted_as FROM audit_trail
                           WHERE target = totals.folder_id AND action = 'folder.Delete' LIMIT 1) folder ON true
        ORDER BY 2, folder_id, trunk_id, resource_id <> trunk_id, resource_id, sku"
    );
    let total = |(folder, folder_name, resource, name, description, sku, unit_seconds)| Total {
        folder,
        folder_name,
        resource,
        name,
        description,
        sku,
        unit_seconds,
    };
    Ok(sql!(select, id, month.start(), month.end())
        .all(db)
        .await?
        .into_iter()
        .map(total)
        .collect())
}

/// Takes unsent records, which no other server is then given for as long as `lease`.
pub async fn claim(db: &impl Db, most: i64, lease: Duration) -> Result<Vec<UsageRecord>> {
    let claim = "WITH claimed AS (UPDATE usage_records SET send_at = now() + make_interval(secs => $2)
                                  WHERE seq IN (SELECT seq FROM usage_records WHERE send_at <= now()
                                                ORDER BY send_at, seq LIMIT $1 FOR UPDATE SKIP LOCKED) RETURNING *)
                 SELECT * FROM claimed ORDER BY seq";
    let rows = Entity::find()
        .from_raw_sql(sql!(claim, most, lease.as_secs_f64()).0)
        .all(db)
        .await?;
    rows.into_iter().map(UsageRecord::try_from).collect()
}

/// With no `retry`, the billing system has them. Retries are spread out, so that they meet other records next time.
pub async fn settle(db: &impl Db, records: &[UsageRecord], retry: Option<Duration>) -> Result<()> {
    let update =
        "UPDATE usage_records SET send_at = now() + make_interval(secs => $2 * (1 + random()))
                  WHERE id = ANY($1) AND send_at IS NOT NULL";
    let ids = texts(records.iter().map(|record| &record.id));
    sql!(update, ids, retry.map(|delay| delay.as_secs_f64()))
        .run(db)
        .await
        .map(drop)
}

/// The organization that a folder's usage is billed to, also after both are deleted. `None` if it has had no usage.
pub async fn organization_of(db: &impl Db, folder: &FolderId) -> Result<Option<OrganizationId>> {
    let select = "SELECT organization_id FROM usage_records WHERE folder_id = $1
                  UNION ALL SELECT organization_id FROM spans WHERE folder_id = $1 LIMIT 1";
    Ok(sql!(select, folder.as_str())
        .optional::<String>(db)
        .await?
        .map(|id| id.parse())
        .transpose()?)
}

/// Whether an organization has had any usage, metered or not.
pub async fn any(db: &impl Db, organization: &OrganizationId) -> Result<bool> {
    let select = "SELECT EXISTS (SELECT FROM usage_records WHERE organization_id = $1)
                      OR EXISTS (SELECT FROM spans WHERE organization_id = $1)";
    sql!(select, organization.as_str()).one(db).await
}

pub async fn unsent(db: &impl Db) -> Result<i64> {
    sql!("SELECT count(*) FROM usage_records WHERE send_at IS NOT NULL")
        .one(db)
        .await
}

impl TryFrom<Model> for UsageRecord {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let Model {
            id,
            organization_id,
            folder_id,
            resource_id,
            trunk_id,
            sku,
            quantity,
            started_at,
            ended_at,
            ..
        } = row;
        let start_time = started_at;
        let end_time = ended_at;
        Ok(Self {
            id,
            organization_id,
            folder_id,
            resource_id,
            trunk_id,
            sku,
            quantity,
            start_time,
            end_time,
        })
    }
}
