//! Reads what is sold and which ports are taken, without loading every trunk.

use std::collections::{BTreeMap, HashMap};

use trunkline_domain::{Time, id::DeviceName, line::Capacity};

use crate::{Db, Result, db::prelude::*};

/// Returns the Mbit/s of the trunks on each device's ports.
pub async fn sold_by_device(db: &impl Db) -> Result<BTreeMap<DeviceName, u64>> {
    let select = "
        SELECT spec #>> '{placement,device}', spec->>'capacity', count(*) FROM resources
        WHERE kind = 'trunk' AND spec #>> '{placement,device}' IS NOT NULL GROUP BY 1, 2";
    let rows: Vec<(String, String, i64)> = sql!(select).all(db).await?;
    let mut sold = BTreeMap::new();
    for (device, capacity, count) in rows {
        let mbps = u64::from(capacity.parse::<Capacity>()?.mbps());
        *sold.entry(device.parse()?).or_default() += mbps * count.unsigned_abs();
    }
    Ok(sold)
}

/// Returns each port that is Busy, in Limbo or marked, by its `port_name`. The value says whether a
/// trunk that was ordered after `since` holds it.
pub async fn unavailable_ports(db: &impl Db, since: Time) -> Result<HashMap<String, bool>> {
    let select = "
        SELECT port, bool_or(is_recent) FROM (
            SELECT v.value AS port, v.state = 'BUSY' AND coalesce(r.created_at > $1, false) AS is_recent
            FROM pool_values v LEFT JOIN resources r ON r.id = v.resource_id WHERE v.kind = 'PORT'
            UNION ALL SELECT port, false FROM port_marks) unavailable
        GROUP BY port";
    let rows: Vec<(String, bool)> = sql!(select, since).all(db).await?;
    Ok(rows.into_iter().collect())
}
