//! Real orders over HTTP, through the agent and the simulator.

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
use crate::{Res, program_beside};

const CLUSTERS: usize = 4;
const STANDING: usize = 200 * CLUSTERS;
const PROCESSES: [&str; 5] = ["the server", "the agent", "Postgres", "Redis", "monapp"];
pub const AT_ONCE: usize = 500;

/// Each client creates a connection and deletes it, in turn. Each of the two is one workflow.
pub async fn provisioning(profile: bool) -> Result<Figures> {
    let site = Site::start(
        CLUSTERS,
        program_beside,
        if profile { statements::SETTINGS } else { &[] },
    )
    .await;
    site.fill(STANDING).await?;
    let held = [const { Cell::<Option<Res>>::new(None) }; IN_FLIGHT];
    let done = Cell::new(0);
    let run = async |client: usize| {
        match held[client].take() {
            None => held[client].set(Some(site.line(client).create().await?)),
            Some(connection) => site.line(client).delete(&connection).await?,
        }
        done.set(done.get() + 1);
        Ok(())
    };
    if profile {
        statements::reset(&site.database).await;
    }
    let before = cost::of_each(&site.processes());
    let figures = load::measure(run, site.processes()).await?;
    if profile {
        for (name, each) in PROCESSES.iter().zip(cost::since(
            before,
            &site.processes(),
            1000.0 / f64::from(done.get()),
        )) {
            println!("{each:8.3} ms of processor time in {name}");
        }
        statements::print(&site.database, done.get()).await;
    }
    let left = held.iter().filter_map(Cell::take).count();
    let stored = site
        .database
        .count("resources WHERE kind = 'private_connection'")
        .await;
    ensure!(
        stored as usize == STANDING + left,
        "{stored} connections are stored, not {}",
        STANDING + left
    );
    site.require_sound().await?;
    Ok(figures)
}

/// The edge's commits, and the time, until all are done.
pub async fn slow_devices() -> Result<(u64, Duration)> {
    let site = Site::start(1, program_beside, &[]).await;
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
    try_join_all((0..AT_ONCE).map(|number| site.line(number).create())).await?;
    let outcome = (
        site.simulator.state(&edge)?.commits - before,
        started.elapsed(),
    );
    site.require_sound().await?;
    Ok(outcome)
}

/// The percent of a core that the four processes and monapp use in a minute without orders.
pub async fn idle(profile: bool) -> Result<f64> {
    let site = Site::start(CLUSTERS, program_beside, &[]).await;
    site.fill(STANDING).await?;
    let monapp = site.monapp_with(0, &[]);
    let processes = [site.processes(), vec![monapp.id()]].concat();
    // Postgres vacuums what was just written, within a minute.
    tokio::time::sleep(Duration::from_secs(65)).await;
    let before = cost::of_each(&processes);
    let started = Instant::now();
    tokio::time::sleep(Duration::from_secs(60)).await;
    let percents = cost::since(before, &processes, 100.0 / started.elapsed().as_secs_f64());
    if profile {
        PROCESSES
            .iter()
            .zip(&percents)
            .for_each(|(name, percent)| println!("{percent:8.2}% of a core in {name}"));
    }
    site.require_sound().await?;
    Ok(percents.iter().sum())
}
