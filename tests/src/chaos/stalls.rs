//! Measures how long an outage keeps a tenant waiting who has no part in it, with every setting at its default.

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
    NETWORK, Outage, WEDGED, audit, catch_up,
    customer::{Crowd, Customer},
    layout,
};
use crate::{Cloud, Layout, Res, Zones, connection_body, path, wait::within};

const CUSTOMERS: usize = 12;
const ROUNDS: usize = 2;
/// An outage lasts until the bystander has finished this many orders in spite of it.
const ORDERS: usize = 20;
const SWITCHES: [&str; 2] = ["city0-access-1", "city0-access-2"];

/// Orders all the time, on the cluster of the device that dies, but through another switch.
struct Bystander {
    cloud: Cloud,
    trunk: Res,
    finished: Cell<usize>,
    slowest: Cell<Duration>,
}

/// For each outage, the bystander's slowest order in each round.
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
    stalls.with_context(|| format!("the logs are in {}", zones.keep().display()))
}

async fn measure_on(
    zones: &mut Zones,
    seed: u64,
) -> anyhow::Result<BTreeMap<Outage, Vec<Duration>>> {
    let mut customers = Customer::enrol(zones, CUSTOMERS, &mut StdRng::seed_from_u64(seed)).await?;
    let trunk = zones.active_trunk(&NETWORK.pop(0)).await;
    let read = zones.get(&trunk).await;
    let own_switch = read["singlePortDirectJoint"]["accessDeviceName"]
        .as_str()
        .context("the trunk has no switch")?;
    let other_switch = SWITCHES[usize::from(own_switch == SWITCHES[0])].parse()?;
    let bystander = Bystander {
        cloud: zones.near(0),
        trunk,
        finished: 0.into(),
        slowest: Cell::default(),
    };
    let crowd = Crowd::default();
    let (stalls, ..) = tokio::try_join!(
        strike_in_turn(zones, &other_switch, &bystander, &crowd),
        bystander.work(&crowd),
        try_join_all(customers.iter_mut().map(|customer| customer.work(&crowd))),
    )?;
    audit::at_rest(zones, NETWORK).await?;
    Ok(stalls)
}

async fn strike_in_turn(
    zones: &mut Zones,
    device: &DeviceName,
    bystander: &Bystander,
    crowd: &Crowd,
) -> anyhow::Result<BTreeMap<Outage, Vec<Duration>>> {
    let mut stalls = BTreeMap::<_, Vec<_>>::new();
    for outage in Outage::ALL.repeat(ROUNDS) {
        bystander.finishes(ORDERS).await?;
        bystander.slowest.take();
        crowd.set_device_trouble(outage == Outage::DeadDevice);
        outage.begin(zones, device).await?;
        bystander
            .finishes(ORDERS)
            .await
            .with_context(|| format!("{outage:?}"))?;
        outage.mend(zones, device).await?;
        timeout(WEDGED, catch_up(zones))
            .await
            .with_context(|| format!("deploys never caught up after {outage:?}"))?;
        crowd.set_device_trouble(false);
        bystander.finishes(ORDERS).await?;
        stalls
            .entry(outage)
            .or_default()
            .push(bystander.slowest.take());
    }
    crowd.closing.set(true);
    Ok(stalls)
}

impl Bystander {
    async fn work(&self, crowd: &Crowd) -> anyhow::Result<()> {
        let api = &self.cloud.tenant;
        let mut body = connection_body(&self.trunk, 100);
        body["folderId"] = self.cloud.folder.as_str().into();
        let mut connection = None::<String>;
        while !crowd.closing.get() {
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
        let reached = within(WEDGED, async || {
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
