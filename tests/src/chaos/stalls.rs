//! Measures how long an outage delays a tenant whose own resources it does not affect, with every
//! setting at its default.

use std::{
    cell::Cell,
    collections::BTreeMap,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Context;
use futures::future::try_join_all;
use rand::{SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::time::timeout;
use trunkline_domain::id::DeviceName;

use super::{
    NETWORK, Outage, STUCK_TIMEOUT, audit, catch_up,
    customer::{Customer, Workload},
    layout,
};
use crate::{Cloud, Layout, ResourceRef, Zones, connection_body, path, wait::within};

const CUSTOMERS: usize = 12;
const ROUNDS: usize = 2;
/// An outage lasts until the bystander has finished this many orders in spite of it.
const ORDERS: usize = 20;
const SWITCHES: [&str; 2] = ["city0-access-1", "city0-access-2"];

/// A tenant that orders without a pause. Its trunk is on the same cluster as the device that dies,
/// but on another switch.
struct Bystander {
    cloud: Cloud,
    trunk: ResourceRef,
    finished: Cell<usize>,
    slowest: Cell<Duration>,
}

/// Returns, for each outage, the time of the bystander's slowest order in each round.
pub async fn measure(
    seed: u64,
    program: fn(&str) -> Command,
) -> anyhow::Result<BTreeMap<Outage, Vec<Duration>>> {
    let mut zones = Layout {
        inventory: with_two_switches(),
        ..layout(program)
    }
    .start()
    .await;
    let stalls = measure_on(&mut zones, seed).await;
    stalls.with_context(|| format!("the logs are in {}", zones.keep_files().display()))
}

async fn measure_on(
    zones: &mut Zones,
    seed: u64,
) -> anyhow::Result<BTreeMap<Outage, Vec<Duration>>> {
    let mut customers =
        Customer::create_many(zones, CUSTOMERS, &mut StdRng::seed_from_u64(seed)).await?;
    let trunk = zones.active_trunk(&NETWORK.pop(0)).await;
    let read = zones.get(&trunk).await;
    let own_switch = read["singlePortDirectJoint"]["accessDeviceName"]
        .as_str()
        .context("the trunk has no switch")?;
    let other_switch = SWITCHES[usize::from(own_switch == SWITCHES[0])].parse()?;
    let bystander = Bystander {
        cloud: zones.preferring_server(0),
        trunk,
        finished: 0.into(),
        slowest: Cell::default(),
    };
    let workload = Workload::default();
    let (stalls, ..) = tokio::try_join!(
        run_outages(zones, &other_switch, &bystander, &workload),
        bystander.work(&workload),
        try_join_all(
            customers
                .iter_mut()
                .map(|customer| customer.work(&workload))
        ),
    )?;
    audit::check_at_rest(zones, NETWORK).await?;
    Ok(stalls)
}

async fn run_outages(
    zones: &mut Zones,
    device: &DeviceName,
    bystander: &Bystander,
    workload: &Workload,
) -> anyhow::Result<BTreeMap<Outage, Vec<Duration>>> {
    let mut stalls = BTreeMap::<_, Vec<_>>::new();
    for outage in Outage::ALL.repeat(ROUNDS) {
        bystander.finishes(ORDERS).await?;
        bystander.slowest.take();
        workload.set_device_fault(outage == Outage::DeadDevice);
        outage.begin(zones, device).await?;
        bystander
            .finishes(ORDERS)
            .await
            .with_context(|| format!("{outage:?}"))?;
        outage.end(zones, device).await?;
        timeout(STUCK_TIMEOUT, catch_up(zones))
            .await
            .with_context(|| format!("deploys never caught up after {outage:?}"))?;
        workload.set_device_fault(false);
        bystander.finishes(ORDERS).await?;
        stalls
            .entry(outage)
            .or_default()
            .push(bystander.slowest.take());
    }
    workload.is_stopping.set(true);
    Ok(stalls)
}

impl Bystander {
    async fn work(&self, workload: &Workload) -> anyhow::Result<()> {
        let api = &self.cloud.tenant;
        let mut body = connection_body(&self.trunk, 100);
        body["folderId"] = self.cloud.folder.as_str().into();
        let mut connection = None::<String>;
        while !workload.is_stopping.get() {
            let started = Instant::now();
            connection = match connection {
                None => Some(
                    api.finish(api.post(path::PRIVATE, &body).await?)
                        .await?
                        .resource_id()
                        .to_owned(),
                ),
                Some(id) => api
                    .finish(api.delete(&format!("{}/{id}", path::PRIVATE)).await?)
                    .await
                    .map(|_| None)?,
            };
            self.slowest.set(self.slowest.get().max(started.elapsed()));
            self.finished.set(self.finished.get() + 1);
        }
        Ok(())
    }

    async fn finishes(&self, more: usize) -> anyhow::Result<()> {
        let wanted = self.finished.get() + more;
        let reached = within(STUCK_TIMEOUT, async || {
            (self.finished.get() >= wanted).then_some(())
        })
        .await;
        reached.context("the bystander's orders have stopped finishing")
    }
}

fn with_two_switches() -> Value {
    let mut inventory = NETWORK.inventory();
    let devices = inventory["points_of_presence"][0]["clusters"][0]["devices"]
        .as_array_mut()
        .unwrap();
    let mut switch = devices[1].clone();
    switch["name"] = SWITCHES[1].into();
    switch["edge"]["interface"] = json!("down1");
    devices.push(switch);
    inventory
}
