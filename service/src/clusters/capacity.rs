//! Reports how full the network is: its free ports, and what is sold against each uplink.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use trunkline_domain::{
    Time,
    access::Permission,
    inventory::{Inventory, Pop},
    line::Transceiver,
    now,
    pool::{PoolKind, port_name},
};
use trunkline_entities::{Db, clusters, reports::capacity};
use trunkline_wire::capacity::{CapacityReport, PortCapacity, UplinkCapacity};

use crate::{Context, Result};

/// The pace of orders is measured over this time.
const RECENT: TimeDelta = TimeDelta::days(90);

/// Needs `Inspect`.
pub async fn get(context: &Context) -> Result<CapacityReport> {
    context.require(Permission::Inspect)?;
    let tx = context.store().snapshot().await?;
    let inventory = context.store().inventory(&tx).await?;
    report(&tx, inventory.as_deref()).await
}

pub(crate) async fn report(db: &impl Db, inventory: Option<&Inventory>) -> Result<CapacityReport> {
    let mut report = CapacityReport {
        ports: Vec::new(),
        uplinks: Vec::new(),
    };
    if let Some(inventory) = inventory {
        report.ports = ports(db, inventory, &inventory.points_of_presence).await?;
        report.uplinks = uplinks(db, inventory).await?;
    }
    Ok(report)
}

/// Counts the ports of these PoPs, by transceiver.
pub(crate) async fn ports(
    db: &impl Db,
    inventory: &Inventory,
    pops: &[Pop],
) -> Result<Vec<PortCapacity>> {
    let now = now();
    let mut unavailable = capacity::unavailable_ports(db, now - RECENT).await?;
    for state in clusters::all(db).await? {
        for held in state
            .hand_built()
            .into_keys()
            .filter(|it| it.pool.kind == PoolKind::Port)
        {
            unavailable.entry(held.value).or_default();
        }
    }
    let mut rows = Vec::new();
    for pop in pops {
        let mut by_transceiver = BTreeMap::<Transceiver, Vec<_>>::new();
        for device in pop.clusters.iter().flat_map(|cluster| &cluster.devices) {
            for port in inventory.pooled_ports(device) {
                let state = unavailable.get(&port_name(&device.name, &port.name));
                by_transceiver
                    .entry(port.transceiver)
                    .or_default()
                    .push(state.copied());
            }
        }
        rows.extend(by_transceiver.into_iter().map(|(transceiver, states)| {
            let count = |wanted| states.iter().filter(|state| **state == wanted).count() as u32;
            let free = count(None);
            let taken_recently = count(Some(true));
            PortCapacity {
                point_of_presence_id: pop.id.to_string(),
                transceiver: transceiver.to_string(),
                total: states.len() as u32,
                free,
                taken_recently,
                runs_out_at: runs_out_at(now, free, taken_recently),
            }
        }));
    }
    Ok(rows)
}

fn runs_out_at(now: Time, free: u32, taken_recently: u32) -> Option<Time> {
    // The date must stay one that RFC 3339 can write.
    const MAX_DAYS: i64 = 100 * 365;
    let days = (RECENT.num_days() * i64::from(free)).checked_div(taken_recently.into())?;
    Some(trunkline_domain::truncate_to_second(now) + TimeDelta::days(days.min(MAX_DAYS)))
}

async fn uplinks(db: &impl Db, inventory: &Inventory) -> Result<Vec<UplinkCapacity>> {
    let mut sold = BTreeMap::<_, u64>::new();
    for (name, mbps) in &capacity::sold_by_device(db).await? {
        let cluster = inventory.device(name).map(|(cluster, _)| cluster);
        for hop in cluster.into_iter().flat_map(|cluster| cluster.path(name)) {
            *sold.entry(hop.clone()).or_default() += mbps;
        }
    }
    let mut rows = Vec::new();
    for pop in &inventory.points_of_presence {
        for cluster in &pop.clusters {
            rows.extend(cluster.devices.iter().map(|device| {
                UplinkCapacity {
                    point_of_presence_id: pop.id.to_string(),
                    cluster_id: cluster.id.to_string(),
                    device_name: device.name.to_string(),
                    uplinks: device
                        .all_uplinks()
                        .iter()
                        .map(ToString::to_string)
                        .collect(),
                    sold_mbps: sold.get(&device.name).copied().unwrap_or(0),
                    speed_mbps: device.uplink_speed.map(|speed| speed.0.mbps()),
                }
            }));
        }
    }
    Ok(rows)
}
