//! Measures how long work stops after a server or an agent gets `kill -9`, with every setting at
//! its default.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::ensure;
use futures::future::{join_all, try_join_all};
use rand::{SeedableRng, rngs::StdRng};
use rustix::process::Signal;
use trunkline_entities::{Store, operations};

use super::{
    NETWORK, audit,
    customer::{Customer, Workload},
};
use crate::{Layout, Zones};

const CUSTOMERS: usize = 12;

pub struct Recoveries {
    pub servers: Vec<Recovery>,
    pub agents: Vec<Recovery>,
}

pub struct Recovery {
    /// How many operations were unfinished just after the kill.
    pub in_flight: usize,
    /// The time from the kill until those operations were done, and a new trunk was ACTIVE on every
    /// cluster.
    pub took: Duration,
}

/// Kills each server in turn, and then the holder of each cluster's lease. The killed process is
/// restarted only after the recovery has been timed.
pub async fn measure(seed: u64, program: fn(&str) -> Command) -> anyhow::Result<Recoveries> {
    let mut zones = Layout {
        inventory: NETWORK.inventory(),
        program,
        ..Layout::of(3)
    }
    .start()
    .await;
    let mut customers =
        Customer::create_many(&zones, CUSTOMERS, &mut StdRng::seed_from_u64(seed)).await?;
    let workload = Workload::default();
    let work = try_join_all(
        customers
            .iter_mut()
            .map(|customer| customer.work(&workload)),
    );
    let (recoveries, _) = tokio::try_join!(kill_in_turn(&mut zones, &workload), work)?;
    audit::check_at_rest(&mut zones, NETWORK).await?;
    Ok(recoveries)
}

async fn kill_in_turn(zones: &mut Zones, workload: &Workload) -> anyhow::Result<Recoveries> {
    let store = zones.database.open(1).await;
    let mut servers = Vec::new();
    let mut agents = Vec::new();
    for zone in 0..3 {
        workload
            .reaches(workload.finished.get() + 4 * CUSTOMERS)
            .await?;
        zones.servers[zone].signal(Signal::KILL);
        servers.push(time_recovery(zones, &store).await?);
        zones.restart_server(zone).await;
    }
    for cluster in NETWORK.clusters() {
        workload
            .reaches(workload.finished.get() + 4 * CUSTOMERS)
            .await?;
        let zone = zones.lease_holder(&cluster).await;
        zones.agents[zone].signal(Signal::KILL);
        agents.push(time_recovery(zones, &store).await?);
        zones.restart_agent(zone).await;
    }
    workload.is_stopping.set(true);
    Ok(Recoveries { servers, agents })
}

async fn time_recovery(zones: &Zones, store: &Store) -> anyhow::Result<Recovery> {
    let killed = Instant::now();
    let in_flight = operations::unfinished(store.db()).await?;
    ensure!(
        !in_flight.is_empty(),
        "no operation was in flight, so there is nothing to measure"
    );
    join_all((0..NETWORK.pops).map(async |index| zones.active_trunk(&NETWORK.pop(index)).await))
        .await;
    for operation in &in_flight {
        ensure!(
            zones
                .admin
                .wait(operation.id.as_str(), crate::wait::WAIT_TIMEOUT)
                .await?
                .done,
            "{} is stuck",
            operation.id
        );
    }
    Ok(Recovery {
        in_flight: in_flight.len(),
        took: killed.elapsed(),
    })
}
