//! The last hand edits that were found on each device. Whoever writes here holds the cluster's lock.

use trunkline_domain::{
    Time,
    id::{ClusterId, DeviceName},
};

use crate::{
    Db, Result, Tx,
    db::sql::{sql, texts},
};

pub struct Finding {
    pub device: String,
    /// What undoes the edits, with keys redacted.
    pub commands: String,
    pub found_at: Time,
    /// When the device matched its config again.
    pub ended_at: Option<Time>,
}

/// While a device stays different, its finding keeps the time at which it was first made.
pub async fn record(
    tx: &Tx,
    cluster: &ClusterId,
    device: &DeviceName,
    commands: &str,
) -> Result<()> {
    let upsert = "INSERT INTO drift (cluster_id, device, commands) VALUES ($1, $2, $3)
                  ON CONFLICT (cluster_id, device) DO UPDATE SET commands = $3, ended_at = NULL,
                      found_at = CASE WHEN drift.ended_at IS NULL THEN drift.found_at ELSE now() END";
    sql!(upsert, cluster.as_str(), device.as_str(), commands)
        .run(tx)
        .await
        .map(drop)
}

pub async fn end_all_but(
    tx: &Tx,
    cluster: &ClusterId,
    devices: impl IntoIterator<Item = &DeviceName>,
) -> Result<()> {
    let update = "UPDATE drift SET ended_at = now() WHERE cluster_id = $1 AND ended_at IS NULL AND device <> ALL($2)";
    sql!(update, cluster.as_str(), texts(devices))
        .run(tx)
        .await
        .map(drop)
}

pub async fn of_cluster(db: &impl Db, cluster: &ClusterId) -> Result<Vec<Finding>> {
    let select = "SELECT device, commands, found_at, ended_at FROM drift WHERE cluster_id = $1 ORDER BY device";
    let rows = sql!(select, cluster.as_str()).all(db).await?.into_iter();
    Ok(rows
        .map(|(device, commands, found_at, ended_at)| Finding {
            device,
            commands,
            found_at,
            ended_at,
        })
        .collect())
}
