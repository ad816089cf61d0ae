//! When billing began for each trunk. An activation outlives its trunk, and only staff can change
//! it.

use std::{collections::BTreeMap, time::Duration};

use trunkline_domain::{
    Time,
    billing::ActivationReason,
    id::ResourceId,
    resource::{Kind, Status},
};

use super::tables::{
    activation::{ActiveModel, Column, Entity},
    usage_record,
};
use crate::{Db, Result, Tx, db::prelude::*, resources::tables::resource};

#[derive(Clone, Debug)]
pub struct Activation {
    pub at: Time,
    pub reason: ActivationReason,
    /// The connection whose established BGP session activated the trunk, if that was the reason.
    pub connection: Option<String>,
}

/// Activates the trunk now. Returns false if the trunk was already activated.
pub async fn insert(
    tx: &Tx,
    trunk: &ResourceId,
    reason: ActivationReason,
    connection: Option<&ResourceId>,
) -> Result<bool> {
    let row = ActiveModel {
        trunk_id: Set(trunk.to_string()),
        reason: Set(reason.as_str().to_owned()),
        connection_id: Set(connection.map(ToString::to_string)),
        ..Default::default()
    };
    let inserted = Entity::insert(row)
        .on_conflict(expr::skip_conflicts())
        .exec_without_returning(tx)
        .await?;
    Ok(inserted == 1)
}

/// Stores an activation date that comes from an earlier system. Metering starts with the trunk's
/// span, so an early date causes no past hour to be billed.
pub async fn carry_over(tx: &Tx, trunk: &ResourceId, at: Time) -> Result<()> {
    let row = ActiveModel {
        trunk_id: Set(trunk.to_string()),
        activated_at: Set(at),
        reason: Set(ActivationReason::Imported.as_str().to_owned()),
        connection_id: Set(None),
    };
    // An imported trunk pays no set-up fee, so one that has been billed already keeps its reason.
    let usage =
        usage_record::Entity::find().filter(usage_record::Column::ResourceId.eq(trunk.as_str()));
    let mut replace = OnConflict::column(Column::TrunkId);
    replace.update_column(Column::ActivatedAt);
    if !exists(tx, usage).await? {
        replace.update_columns([Column::Reason, Column::ConnectionId]);
    }
    Entity::insert(row)
        .on_conflict(replace)
        .exec_without_returning(tx)
        .await?;
    Ok(())
}

/// Returns the activation dates of the trunks that still exist.
pub async fn dates(db: &impl Db) -> Result<BTreeMap<ResourceId, Time>> {
    let rows = Entity::find().inner_join(resource::Entity).all(db).await?;
    rows.into_iter()
        .map(|row| Ok((row.trunk_id.parse()?, row.activated_at)))
        .collect()
}

pub async fn get(db: &impl Db, trunk: &ResourceId) -> Result<Option<Activation>> {
    let Some(row) = Entity::find_by_id(trunk.as_str()).one(db).await? else {
        return Ok(None);
    };
    Ok(Some(Activation {
        at: row.activated_at,
        reason: row.reason.parse()?,
        connection: row.connection_id,
    }))
}

/// Returns the trunks that wait for their activation and are at least `age` old, by the database's
/// clock. Suspended trunks are left out, because they cannot be used.
pub async fn unactivated_trunks(db: &impl Db, age: Duration) -> Result<Vec<ResourceId>> {
    let age_in_seconds = Expr::cust("extract(epoch FROM now() - created_at)");
    let activation = Entity::find().filter(Column::TrunkId.eq_column(resource::Column::Id));
    let select = resource::Entity::find()
        .select_only()
        .column(resource::Column::Id)
        .filter(resource::Column::Kind.eq_literal(Kind::Trunk.as_str()))
        .filter(resource::Column::Status.ne(Status::Creating.as_str()))
        .filter(age_in_seconds.gte(age.as_secs_f64()))
        .filter(Expr::cust("spec->>'suspension' IS NULL"))
        .filter(Expr::not_exists(activation.into_query()))
        .order_by_asc(resource::Column::Seq);
    parsed(select.into_tuple().all(db).await?)
}
