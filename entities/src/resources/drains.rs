//! The places that maintenances have moved traffic away from, and the readings from before they did.

use std::collections::BTreeMap;

use trunkline_domain::{Time, id::ResourceId, resource::Site, telemetry::LinkState};

use super::{
    maintenances,
    tables::drain_baseline::{ActiveModel, Column, Entity},
};
use crate::{Db, Result, Tx, db::prelude::*};

/// The readings of a maintenance's links from before its drain.
pub struct DrainBaseline {
    pub taken_at: Time,
    /// A link that had no recent reading has `None`.
    pub readings: BTreeMap<ResourceId, Option<LinkState>>,
}

/// Returns the site of each maintenance that is drained now.
pub async fn drained_sites(db: &impl Db) -> Result<Vec<Site>> {
    let maintenances = maintenances(db).await?;
    let drained = maintenances
        .iter()
        .filter_map(|stored| stored.resource.spec.maintenance())
        .filter(|maintenance| maintenance.drained);
    Ok(drained
        .map(|maintenance| maintenance.site.clone())
        .collect())
}

/// Returns `None` unless a drain of the maintenance has succeeded.
pub async fn baseline(db: &impl Db, maintenance: &ResourceId) -> Result<Option<DrainBaseline>> {
    let confirmed = Entity::find_by_id(maintenance.as_str()).filter(Column::IsConfirmed.eq(true));
    let Some(row) = confirmed.one(db).await? else {
        return Ok(None);
    };
    Ok(Some(DrainBaseline {
        taken_at: row.taken_at,
        readings: serde_json::from_value(row.readings)?,
    }))
}

/// The caller must hold the maintenance.
pub async fn save_baseline(
    tx: &Tx,
    maintenance: &ResourceId,
    baseline: &DrainBaseline,
) -> Result<()> {
    let row = ActiveModel {
        maintenance_id: Set(maintenance.to_string()),
        taken_at: Set(baseline.taken_at),
        is_confirmed: Set(false),
        readings: Set(serde_json::to_value(&baseline.readings)?),
    };
    let replace = OnConflict::column(Column::MaintenanceId)
        .update_columns([Column::TakenAt, Column::Readings])
        .to_owned();
    Entity::insert(row)
        .on_conflict(replace)
        .exec_without_returning(tx)
        .await?;
    Ok(())
}

pub async fn confirm_baseline(tx: &Tx, maintenance: &ResourceId) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::IsConfirmed, Expr::value(true))
        .filter(Column::MaintenanceId.eq(maintenance.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}
