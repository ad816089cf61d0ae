//! Measures real orders, which go over HTTP and through the agent to simulated devices.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use trunkline_device::SimFaults;

use super::{
    cost,
    load::{self, Figures, IN_FLIGHT},
    site::Site,
    statements,
};
use crate::{ResourceRef, prebuilt_program};

const CLUSTERS: usize = 4;
pub const CONNECTIONS_PER_CLUSTER: usize = 200;
const PROCESSES: [&str; 5] = ["the server", "the agent", "Postgres", "Redis", "monapp"];
pub const AT_ONCE: usize = 500;

/// Each client alternates between creating a connection and deleting it. Each of the two orders
/// counts as one workflow.
pub async fn provisioning(connections_per_cluster: usize, profile: bool) -> Result<Figures> {
    let existing = connections_per_cluster * CLUSTERS;
    let site = Site::start(
        CLUSTERS,
        prebuilt_program,
        if profile { statements::SETTINGS } else { &[] },
    )
    .await;
    site.fill(existing).await?;
    let connections = [const { Cell::<Option<ResourceRef>>::new(None) }; IN_FLIGHT];
    let done = Cell::new(0);
    let run = async |client: usize| {
        match connections[client].take() {
            None => connections[client].set(Some(site.trunk(client).create().await?)),
            Some(connection) => site.trunk(client).delete(&connection).await?,
        }
        done.set(done.get() + 1);
        Ok(())
    };
    if profile {
        statements::reset(&site.database).await;
    }
    let before = cost::cpu_seconds(&site.processes());
    let figures = load::measure(run, site.processes()).await?;
    if profile {
        let scale = 1000.0 / f64::from(done.get());
        let ms_per_workflow = cost::cpu_seconds_since(before, &site.processes(), scale);
        for (name, milliseconds) in PROCESSES.iter().zip(ms_per_workflow) {
            println!("{milliseconds:8.3} ms of processor time in {name}");
        }
        statements::print(&site.database, done.get()).await;
    }
    let left = connections.iter().filter_map(Cell::take).count();
    let stored = site
        .database
        .count("resources WHERE kind = 'private_connection'")
        .await;
    ensure!(
        stored as usize == existing + left,
        "{stored} connections are stored, not {}",
        existing + left
    );
    site.check_invariants().await?;
    Ok(figures)
}

/// Places `AT_ONCE` orders on devices that take two seconds to commit. Returns how many commits the
/// edge made, and how long all the orders took.
pub async fn slow_devices() -> Result<(u64, Duration)> {
    let site = Site::start(1, prebuilt_program, &[]).await;
    let edge = site.network.devices().next().unwrap();
    for device in site.network.devices() {
        site.simulator.set_faults(
            &device,
            SimFaults {
                apply_delay_ms: 2000,
                ..SimFaults::default()
            },
        )?;
    }
    let before = site.simulator.state(&edge)?.commits;
    let started = Instant::now();
    try_join_all((0..AT_ONCE).map(|number| site.trunk(number).create())).await?;
    let outcome = (
        site.simulator.state(&edge)?.commits - before,
        started.elapsed(),
    );
    site.check_invariants().await?;
    Ok(outcome)
}

/// Returns the percentage of one core that the server, the agent, Postgres, Redis and monapp use
/// together in a minute without orders.
pub async fn idle(profile: bool) -> Result<f64> {
    let site = Site::start(CLUSTERS, prebuilt_program, &[]).await;
    site.fill(CONNECTIONS_PER_CLUSTER * CLUSTERS).await?;
    let monapp = site.monapp_with(0, &[]);
    let processes = [site.processes(), vec![monapp.id()]].concat();
    // Postgres vacuums the new rows within a minute, and that work must not be counted.
    tokio::time::sleep(Duration::from_secs(65)).await;
    let before = cost::cpu_seconds(&processes);
    let started = Instant::now();
    tokio::time::sleep(Duration::from_secs(60)).await;
    let percents =
        cost::cpu_seconds_since(before, &processes, 100.0 / started.elapsed().as_secs_f64());
    if profile {
        PROCESSES
            .iter()
            .zip(&percents)
            .for_each(|(name, percent)| println!("{percent:8.2}% of a core in {name}"));
    }
    site.check_invariants().await?;
    Ok(percents.iter().sum())
}
