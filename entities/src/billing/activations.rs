//! When each trunk began to be billed. A row outlives its trunk, and only staff can change it.

use std::{collections::BTreeMap, time::Duration};

use trunkline_domain::{Time, billing::ActivationReason, id::ResourceId};

use crate::{
    Db, Result, Tx,
    db::sql::{parsed, sql},
};

#[derive(Clone, Debug)]
pub struct Activation {
    pub at: Time,
    pub reason: ActivationReason,
    /// The one whose session was established.
    pub connection: Option<String>,
}

/// False if the trunk was activated before.
pub async fn insert(
    tx: &Tx,
    trunk: &ResourceId,
    reason: ActivationReason,
    connection: Option<&ResourceId>,
) -> Result<bool> {
    let insert = "INSERT INTO activations (trunk_id, reason, connection_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    Ok(sql!(
        insert,
        trunk.as_str(),
        reason.as_str(),
        connection.map(ToString::to_string)
    )
    .run(tx)
    .await?
        == 1)
}

/// Takes the date from an earlier system. Metering starts with the trunk's span, so no past hour is billed for it.
pub async fn carry_over(tx: &Tx, trunk: &ResourceId, at: Time) -> Result<()> {
    let upsert = "INSERT INTO activations (trunk_id, activated_at, reason) VALUES ($1, $2, $3)
                  ON CONFLICT (trunk_id) DO UPDATE SET activated_at = $2, reason = $3, connection_id = NULL";
    sql!(
        upsert,
        trunk.as_str(),
        at,
        ActivationReason::Imported.as_str()
    )
    .run(tx)
    .await
    .map(drop)
}

/// Of the trunks that still exist.
pub async fn dates(db: &impl Db) -> Result<BTreeMap<ResourceId, Time>> {
    let select = "SELECT trunk_id, activated_at FROM activations JOIN resources ON id = trunk_id";
    sql!(select)
        .all::<(String, Time)>(db)
        .await?
        .into_iter()
        .map(|(trunk, at)| Ok((trunk.parse()?, at)))
        .collect()
}

pub async fn get(db: &impl Db, trunk: &ResourceId) -> Result<Option<Activation>> {
    let select = "SELECT activated_at, reason, connection_id FROM activations WHERE trunk_id = $1";
    let row = sql!(select, trunk.as_str())
        .optional::<(_, String, _)>(db)
        .await?;
    row.map(|(at, reason, connection)| {
        Ok(Activation {
            at,
            reason: reason.parse()?,
            connection,
        })
    })
    .transpose()
}

/// The trunks that wait for their activation and are at least this old, by the database's clock. A suspended one cannot
/// be used, and so does not wait for it.
pub async fn awaited(db: &impl Db, age: Duration) -> Result<Vec<ResourceId>> {
    let select = "SELECT id FROM resources
                  WHERE kind = 'trunk' AND status <> 'CREATING' AND extract(epoch FROM now() - created_at) >= $1
                    AND spec->>'suspension' IS NULL AND NOT EXISTS (SELECT FROM activations WHERE trunk_id = id)";
    parsed(sql!(select, age.as_secs_f64()).all(db).await?)
}
