//! Shows pools to staff: how full each one is, who holds each port, and what each value in Limbo
//! waits for.

use std::collections::BTreeMap;

use serde::Serialize;
use trunkline_domain::{
    id::DeviceName,
    inventory::{Cluster, DeviceRole, Inventory, Model},
    pool::{Pool, PoolKind},
};
use trunkline_entities::{
    operations,
    reports::totals::TakenValues,
    resources::{self, pools},
};
use trunkline_wire::inventory::{PortList, PortStatus};

use super::{
    named::{NamedResource, Names},
    operations::{OperationSummary, summaries},
};
use crate::{Context, Result, clusters::ports};

/// How many of a pool's values are in each state.
#[derive(Serialize)]
pub struct PoolBar {
    kind: PoolKind,
    free: u32,
    busy: u32,
    limbo: u32,
    /// The values that a mark, or hand-built config, keeps from being allocated.
    marked: u32,
    all: u32,
}

#[derive(Serialize)]
pub struct DevicePorts {
    name: DeviceName,
    role: DeviceRole,
    model: Model,
    ports: Vec<PortStatus>,
    /// The trunks that hold those ports, by id.
    trunks: BTreeMap<String, NamedResource>,
}

#[derive(Serialize)]
pub struct LimboValue {
    kind: PoolKind,
    value: String,
    /// The resource that held the value.
    resource: NamedResource,
    /// The operation that the value waits for.
    operation: Option<OperationSummary>,
    /// The absent devices that may still carry the value.
    devices: Vec<DeviceName>,
    is_held_by_gateway: bool,
}

pub(super) fn bar(pool: &Pool, taken: &TakenValues, inventory: &Inventory) -> PoolBar {
    let [free, busy, limbo] = taken.of(pool, inventory);
    let marked = taken.marked(pool, inventory);
    PoolBar {
        kind: pool.kind,
        free,
        busy,
        limbo,
        marked,
        all: free + busy + limbo + marked,
    }
}

pub(super) async fn port_map(context: &Context, cluster: &Cluster) -> Result<Vec<DevicePorts>> {
    let mut devices = Vec::new();
    for device in &cluster.devices {
        let PortList { mut ports } = ports::list(context, device.name.as_str()).await?;
        let marks = ports.iter().flat_map(|port| &port.marks);
        let notes: Vec<_> = marks.map(|mark| &mark.note).collect();
        let names = Names::in_messages(context, notes).await?;
        for mark in ports.iter_mut().flat_map(|port| &mut port.marks) {
            mark.note = names.insert_into(&mark.note);
        }
        let holder_ids: Vec<_> = ports
            .iter()
            .filter_map(|port| port.trunk_connection_id.parse().ok())
            .collect();
        let holders = resources::get_many(context.db(), &holder_ids).await?;
        let trunks = holders
            .iter()
            .map(|stored| (stored.resource.id.to_string(), (&stored.resource).into()))
            .collect();
        devices.push(DevicePorts {
            name: device.name.clone(),
            role: device.role,
            model: device.model.clone(),
            ports,
            trunks,
        });
    }
    Ok(devices)
}

/// Returns the 100 oldest values in Limbo. `scope` is a cluster's id, or `public`.
pub(super) async fn limbo(context: &Context, scope: &str) -> Result<Vec<LimboValue>> {
    let values = pools::in_limbo(context.db(), scope).await?;
    let awaited_ids = values.iter().filter_map(|taken| taken.operation.as_ref());
    let awaited = operations::get_many(context.db(), awaited_ids).await?;
    let summaries = summaries(context, &awaited).await?;
    let holders = values.iter().map(|taken| taken.resource.clone());
    let names = Names::of(context, holders.collect()).await?;
    let row = |taken: pools::TakenValue| {
        let is_awaited =
            |summary: &&OperationSummary| Some(&summary.id) == taken.operation.as_ref();
        LimboValue {
            operation: summaries.iter().find(is_awaited).cloned(),
            kind: taken.value.pool.kind,
            value: taken.value.value,
            resource: names.get(&taken.resource),
            devices: taken.devices,
            is_held_by_gateway: taken.is_held_by_gateway,
        }
    };
    Ok(values.into_iter().map(row).collect())
}
