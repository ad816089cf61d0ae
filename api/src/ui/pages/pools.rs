//! Pools as pictures: bars, the port map, and what each value in Limbo waits for.

use serde_json::{Value, json};
use trunkline_domain::{
    inventory::{Cluster, Device, Inventory, Port},
    pool::{Pool, PoolKind, PoolState, PoolValue},
};
use trunkline_entities::{figures::TakenValues, operations, pools, resources};

use super::operations::summaries;
use crate::{http::Result, ui::visit::Visit};

pub fn bar(pool: &Pool, taken: &TakenValues, inventory: &Inventory) -> Value {
    let [free, busy, limbo] = taken.of(pool, inventory);
    json!({"kind": pool.kind, "free": free, "busy": busy, "limbo": limbo, "all": free + busy + limbo})
}

pub async fn port_map(visit: &Visit, inventory: &Inventory, cluster: &Cluster) -> Result<Vec<Value>> {
    let taken = pools::in_pool(visit.db(), &Pool::of_cluster(PoolKind::Port, &cluster.id)).await?;
    let trunks = resources::by_id(resources::get_many(visit.db(), taken.iter().map(|taken| &taken.resource)).await?);
    let port = |device: &Device, port: &Port| {
        let value = PoolValue::port(&cluster.id, &device.name, &port.name);
        let taken = taken.iter().find(|taken| taken.value == value);
        json!({
            "name": port.name,
            "transceiver": port.transceiver,
            "state": taken.map_or(PoolState::Free, |taken| taken.state),
            "partner": inventory.joint(&device.name, &port.name).map(|(partner, _)| &partner.id),
            "trunk": taken.and_then(|taken| trunks.get(&taken.resource)).map(|trunk| json!({"id": trunk.id, "name": trunk.name})),
        })
    };
    let device = |device: &Device| {
        let ports: Value = device.ports.iter().map(|each| port(device, each)).collect();
        json!({"name": device.name, "role": device.role, "model": device.model, "ports": ports})
    };
    Ok(cluster.devices.iter().map(device).collect())
}

/// The oldest 100 of a cluster's pools, or of the public ones.
pub async fn limbo(visit: &Visit, scope: &str) -> Result<Vec<Value>> {
    let values = pools::in_limbo(visit.db(), scope).await?;
    let awaited = operations::get_many(visit.db(), values.iter().filter_map(|taken| taken.operation.as_ref())).await?;
    let summaries = summaries(visit, &awaited).await?;
    let row = |taken: &pools::Taken| {
        json!({
            "kind": taken.value.pool.kind,
            "value": taken.value.value,
            "resource": taken.resource,
            "operation": summaries.iter().find(|summary| summary["id"] == json!(taken.operation)),
            "devices": taken.devices,
        })
    };
    Ok(values.iter().map(row).collect())
}
