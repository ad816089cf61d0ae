//! Pools as pictures: bars, the port map, and what each value in Limbo waits for.

use serde_json::{Value, json};
use trunkline_domain::{
    inventory::{Cluster, Inventory},
    pool::Pool,
};
use trunkline_entities::{
    operations,
    reports::totals::TakenValues,
    resources::{self, pools},
};
use trunkline_wire::inventory::PortList;

use super::operations::summaries;
use crate::{Context, Result, clusters::ports};

pub fn bar(pool: &Pool, taken: &TakenValues, inventory: &Inventory) -> Value {
    let [free, busy, limbo] = taken.of(pool, inventory);
    let marked = taken.marked(pool, inventory);
    json!({"kind": pool.kind, "free": free, "busy": busy, "limbo": limbo, "marked": marked, "all": free + busy + limbo + marked})
}

pub async fn port_map(context: &Context, cluster: &Cluster) -> Result<Vec<Value>> {
    let mut devices = Vec::new();
    for device in &cluster.devices {
        let PortList { ports } = ports::list(context, device.name.as_str()).await?;
        let holders: Vec<_> = ports
            .iter()
            .filter_map(|port| port.trunk_connection_id.parse().ok())
            .collect();
        let trunks = resources::get_many(context.db(), &holders)
            .await?
            .into_iter()
            .map(|stored| stored.resource);
        let trunks: Value = trunks
            .map(|trunk| {
                (
                    trunk.id.to_string(),
                    json!({"id": trunk.id, "name": trunk.name}),
                )
            })
            .collect();
        devices.push(
            json!({"name": device.name, "role": device.role, "model": device.model, "ports": ports, "trunks": trunks}),
        );
    }
    Ok(devices)
}

/// The oldest 100 of a cluster's pools, or of the public ones.
pub async fn limbo(context: &Context, scope: &str) -> Result<Vec<Value>> {
    let values = pools::in_limbo(context.db(), scope).await?;
    let awaited = operations::get_many(
        context.db(),
        values.iter().filter_map(|taken| taken.operation.as_ref()),
    )
    .await?;
    let summaries = summaries(context, &awaited).await?;
    let row = |taken: &pools::Taken| {
        json!({
            "kind": taken.value.pool.kind,
            "value": taken.value.value,
            "resource": taken.resource,
            "operation": summaries.iter().find(|summary| Some(&summary.id) == taken.operation.as_ref()),
            "devices": taken.devices,
        })
    };
    Ok(values.iter().map(row).collect())
}
