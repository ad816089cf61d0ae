//! Collects all that may cost an organization money in one month.

use trunkline_domain::{
    Time,
    billing::{Item, Label, Month, Use},
    id::OrganizationId,
};

use crate::{Db, Result, db::prelude::*};

#[derive(FromQueryResult)]
struct Row {
    kind: String,
    folder: String,
    folder_name: String,
    resource: String,
    name: String,
    description: String,
    sku: String,
    pop: String,
    quantity: i64,
    activated_at: Option<Time>,
    ended_at: Option<Time>,
}

/// `$1` is the organization, and `$2` and `$3` are the month's bounds.
const ITEMS: &str = "
    WITH month AS (SELECT * FROM usage_records WHERE organization_id = $1 AND started_at >= $2 AND started_at < $3),
    lives AS MATERIALIZED (
        SELECT resource_id,
               (SELECT min(started_at) FROM usage_records WHERE resource_id = r.resource_id) AS first_start,
               (SELECT ended_at FROM usage_records WHERE resource_id = r.resource_id
                ORDER BY started_at DESC LIMIT 1) AS last_end
        FROM (SELECT DISTINCT resource_id FROM month) r),
    items AS (
        SELECT '1 time' AS kind, folder_id, resource_id, trunk_id, sku,
               sum(quantity * extract(epoch FROM ended_at - started_at))::bigint AS quantity,
               NULL::timestamptz AS activated_at, NULL::timestamptz AS ended_at
        FROM month GROUP BY folder_id, resource_id, trunk_id, sku
        UNION ALL
        -- What came over from an earlier system, within a day of its trunk, has had its set-up there.
        SELECT '2 start', folder_id, resource_id, trunk_id, sku, quantity, NULL, NULL
        FROM month m JOIN lives USING (resource_id) JOIN activations USING (trunk_id)
        WHERE started_at = first_start AND (reason <> 'IMPORTED' OR first_start >
            (SELECT min(started_at) FROM usage_records WHERE resource_id = m.trunk_id) + interval '24 hours')
        UNION ALL
        SELECT '3 end', folder_id, resource_id, trunk_id, sku, quantity, activated_at, ended_at
        FROM month m JOIN lives USING (resource_id) JOIN activations USING (trunk_id)
        WHERE resource_id = trunk_id AND ended_at = last_end AND NOT EXISTS (
            SELECT FROM spans WHERE resource_id = m.resource_id AND ended_at IS DISTINCT FROM metered_until)
        UNION ALL
        SELECT '4 bytes', folder_id, resource_id, trunk_id, sku, sum(bytes)::bigint, NULL, NULL
        FROM egress_days WHERE organization_id = $1 AND day >= $2 AND day < $3
        GROUP BY folder_id, resource_id, trunk_id, sku
        UNION ALL
        (SELECT DISTINCT ON (resource_id) '5 level', folder_id, resource_id, resource_id, 'credit', 0, NULL, NULL
         FROM link_periods
         WHERE organization_id = $1 AND level IS NOT NULL AND started_at < $3 AND (ended_at > $2 OR ended_at IS NULL)
         ORDER BY resource_id, started_at DESC))
    SELECT kind, folder_id AS folder,
           coalesce((SELECT name FROM folders WHERE id = items.folder_id), deleted_as, '') AS folder_name,
           resource_id AS resource, coalesce(last->>'name', '') AS name,
           coalesce(last->>'description', '') AS description, sku, coalesce(pop, '') AS pop,
           quantity, activated_at, ended_at
    FROM items
    LEFT JOIN LATERAL (
        SELECT after AS last FROM audit_trail
        WHERE target = resource_id AND error IS NULL AND after->>'folder_id' = items.folder_id
        ORDER BY seq DESC LIMIT 1) named ON true
    LEFT JOIN LATERAL (
        SELECT after #>> '{spec,pop}' AS pop FROM audit_trail
        WHERE target = trunk_id AND after #>> '{spec,pop}' IS NOT NULL ORDER BY seq LIMIT 1) placed ON true
    LEFT JOIN LATERAL (
        SELECT before->>'name' AS deleted_as FROM audit_trail
        WHERE target = items.folder_id AND action = 'folder.Delete' LIMIT 1) deletion ON true
    ORDER BY folder_name, folder_id, min(trunk_id) OVER (PARTITION BY folder_id, resource_id),
             resource_id <> trunk_id, resource_id, sku, kind, pop";

/// Lists the items in the order of a statement. Names and PoPs come from the audit trail, which still has
/// them after a deletion or a move.
pub async fn of_month(
    db: &impl Db,
    organization: &OrganizationId,
    month: Month,
) -> Result<Vec<Item>> {
    let statement = sql!(ITEMS, organization.as_str(), month.start(), month.end()).0;
    let rows = Row::find_by_statement(statement).all(db).await?;
    Ok(rows.into_iter().map(Item::from).collect())
}

/// Lists the organizations that have used anything in a month, including deleted ones, each with its last name.
pub async fn organizations(db: &impl Db, month: Month) -> Result<Vec<(OrganizationId, String)>> {
    let select = "
        WITH known AS (
            SELECT id, name FROM organizations
            UNION SELECT target, before->>'name' FROM audit_trail WHERE action = 'organization.Delete')
        SELECT id, name FROM known
        WHERE EXISTS (SELECT FROM usage_records WHERE organization_id = known.id AND started_at >= $1 AND started_at < $2)
           OR EXISTS (SELECT FROM egress_days WHERE organization_id = known.id AND day >= $1 AND day < $2)
        ORDER BY name, id";
    let rows: Vec<(String, String)> = sql!(select, month.start(), month.end()).all(db).await?;
    rows.into_iter()
        .map(|(id, name)| Ok((id.parse()?, name)))
        .collect()
}

impl From<Row> for Item {
    fn from(row: Row) -> Self {
        let used = match (row.kind.as_str(), row.activated_at.zip(row.ended_at)) {
            (_, Some((activated_at, at))) => Use::End {
                units: row.quantity,
                activated_at,
                at,
            },
            ("1 time", _) => Use::UnitSeconds(row.quantity),
            ("2 start", _) => Use::Start(row.quantity),
            ("4 bytes", _) => Use::Bytes(row.quantity),
            _ => Use::Level,
        };
        let label = Label {
            folder: row.folder,
            folder_name: row.folder_name,
            resource: row.resource,
            name: row.name,
            description: row.description,
            sku: row.sku,
        };
        Self {
            label,
            pop: row.pop,
            used,
        }
    }
}
