//! Marks the organizations that are being offboarded, and finds what holds one up.

use std::collections::BTreeMap;

use trunkline_domain::id::{OrganizationId, Subject};

use super::tables::organization::{Column, Entity};
use crate::{Db, Result, Tx, db::prelude::*};

/// Starts an organization's offboarding, or lets it try again what has failed so far.
pub async fn start(tx: &Tx, id: &OrganizationId, by: &Subject) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::OffboardedBy, by.as_str().into())
        .col_expr(Column::OffboardingSince, expr::now())
        .filter(Column::Id.eq(id.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Returns each organization that is being offboarded, and who asked for that.
pub async fn under_way(db: &impl Db) -> Result<Vec<(OrganizationId, Subject)>> {
    let select = Entity::find()
        .select_only()
        .columns([Column::Id, Column::OffboardedBy])
        .filter(Column::OffboardedBy.is_not_null());
    let rows: Vec<(String, String)> = select.into_tuple().all(db).await?;
    let parse = |(id, by): (String, String)| Ok((id.parse()?, by.parse()?));
    rows.into_iter().map(parse).collect()
}

/// Returns the error of each operation that the offboarding has ordered since it was last asked for, by the id
/// of its resource.
pub async fn failures(db: &impl Db, id: &OrganizationId) -> Result<BTreeMap<String, String>> {
    let select = "
        SELECT r.id, p.error->>'message'
        FROM organizations o JOIN resources r ON r.organization_id = o.id JOIN operations p ON p.resource_id = r.id
        WHERE o.id = $1 AND p.error IS NOT NULL AND p.created_by = o.offboarded_by AND p.created_at >= o.offboarding_since";
    Ok(sql!(select, id.as_str())
        .all(db)
        .await?
        .into_iter()
        .collect())
}
