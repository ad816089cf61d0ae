//! The chaos run. Customers place random orders from three zones while faults are injected, and
//! afterwards every operation and resource is accounted for.
//!
//! The seed fixes the faults and each customer's random choices. How they interleave depends on the
//! machine.

mod audit;
pub mod burst;
mod customer;
mod fault;
mod ledger;
mod outage;
pub mod recovery;
pub mod stalls;

use std::{
    cell::Cell,
    collections::BTreeMap,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use customer::{Customer, Workload};
pub use fault::Fault;
use futures::future::try_join_all;
pub use outage::Outage;
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IteratorRandom, SliceRandom},
};
use tokio::time::{sleep, timeout};
use trunkline_wire::admin::Invariants;

use crate::{Cloud, EventReader, Layout, Zones, network::Network};

/// Anything that takes longer than this counts as stuck.
const STUCK_TIMEOUT: Duration = Duration::from_secs(180);
const NETWORK: Network = Network { pops: 3 };

/// A run goes on until it has reached the counts of operations, faults and outages. It cycles
/// through the kinds of fault, and through the kinds of outage.
pub struct Plan {
    pub seed: u64,
    pub customers: usize,
    pub operations: usize,
    pub faults: usize,
    pub outages: usize,
    pub program: fn(&str) -> Command,
}

#[derive(Debug)]
pub struct Report {
    /// How many operations ended in each way.
    pub outcomes: BTreeMap<String, usize>,
    /// How many operations of each kind there were.
    pub operations: BTreeMap<String, usize>,
    pub faults: BTreeMap<Fault, usize>,
    pub outages: BTreeMap<Outage, usize>,
    /// How many orders were refused at once because of a dead device.
    pub refusals: usize,
    /// How often the invariants were checked during the run.
    pub checks: usize,
    pub resources_left: usize,
    /// How many deadlocks Postgres detected. Trunkline survives a deadlock, but each one stops its
    /// clusters for a second and shows that some code breaks the lock order.
    pub deadlocks: usize,
}

pub async fn run(plan: &Plan) -> anyhow::Result<Report> {
    let layout = Layout {
        agent_options: &["--drift-interval=2s"],
        ..layout(plan.program)
    };
    let mut zones = layout
        .with_short_timeouts()
        .option("--set-aside-after=3s")
        .start()
        .await;
    let report = run_on(&mut zones, plan).await;
    report.with_context(|| {
        format!(
            "seed {} failed; its logs are in {}",
            plan.seed,
            zones.keep_files().display()
        )
    })
}

fn layout(program: fn(&str) -> Command) -> Layout {
    // Postgres keeps the connections that have gone silent as well as their replacements, so it
    // needs room for both.
    let postgres_settings = &["max_connections=200"];
    Layout {
        inventory: NETWORK.inventory(),
        can_fail_over: true,
        postgres_settings,
        program,
        ..Layout::of(3)
    }
}

async fn run_on(zones: &mut Zones, plan: &Plan) -> anyhow::Result<Report> {
    let mut rng = StdRng::seed_from_u64(plan.seed);
    let workload = Workload {
        provokes_failures: true,
        ..Workload::default()
    };
    let mut customers = Customer::create_many(zones, plan.customers, &mut rng).await?;
    NETWORK
        .devices()
        .try_for_each(|device| zones.simulator.set_faults(&device, fault::healthy()))?;

    let cloud = zones.preferring_server(1);
    let checks = Cell::new(0);
    let mut reader = EventReader::new(&cloud.admin);
    let ((faults, outages), ..) = tokio::try_join!(
        inject_faults(zones, plan, &workload, &mut rng),
        try_join_all(
            customers
                .iter_mut()
                .map(|customer| customer.work(&workload))
        ),
        watch_invariants(&cloud, &workload, &checks),
        follow_events(&mut reader, &workload),
    )?;
    audit::each_end_was_told_once(&mut reader, &customers).await?;
    audit::check_all(zones, &customers).await?;

    let mut outcomes = BTreeMap::new();
    let mut operations = BTreeMap::new();
    for receipt in customers.iter().flat_map(|customer| &customer.receipts) {
        let outcome = receipt
            .failure
            .map_or("SUCCEEDED".to_owned(), |reason| reason.to_string());
        *outcomes.entry(outcome).or_default() += 1;
        *operations.entry(receipt.description.clone()).or_default() += 1;
    }
    let resources_left = customers
        .iter()
        .map(|customer| customer.ledger.entries.len())
        .sum();
    let deadlocks = zones.postgres_log().matches("deadlock detected").count();
    Ok(Report {
        outcomes,
        operations,
        faults,
        outages,
        refusals: workload.refusals.get(),
        checks: checks.get(),
        resources_left,
        deadlocks,
    })
}

/// Injects up to three faults at a time, spread evenly over the operations, with outages in
/// between. Then it stops the customers, and returns how many faults and outages of each kind there
/// were.
async fn inject_faults(
    zones: &mut Zones,
    plan: &Plan,
    workload: &Workload,
    rng: &mut StdRng,
) -> anyhow::Result<(BTreeMap<Fault, usize>, BTreeMap<Outage, usize>)> {
    let started = Instant::now();
    let announce = |what: &dyn std::fmt::Debug| {
        println!(
            "{:>5.0}s {:>6} operations: {what:?}",
            started.elapsed().as_secs_f64(),
            workload.finished.get()
        );
    };
    let mut faults = Vec::new();
    let mut outages = Vec::new();
    while faults.len() < plan.faults {
        let mut remaining = Fault::ALL.to_vec();
        remaining.shuffle(rng);
        while !remaining.is_empty() {
            workload
                .reaches(plan.operations * (faults.len() + 1) / (plan.faults + Fault::ALL.len()))
                .await?;
            let batch =
                remaining.split_off(remaining.len().saturating_sub(rng.random_range(1..=3)));
            announce(&batch);
            // Other faults can delay the healing of an unreachable device for so long that the
            // device is set aside.
            workload.set_device_fault(batch.contains(&Fault::DeviceUnreachable));
            fault::inject_together(zones, &batch, rng).await?;
            timeout(STUCK_TIMEOUT, catch_up(zones))
                .await
                .with_context(|| format!("deploys never resumed after {batch:?}"))?;
            workload.set_device_fault(false);
            faults.extend(batch);
        }
        while outages.len() < plan.outages * faults.len().min(plan.faults) / plan.faults {
            let outage = Outage::ALL[outages.len() % Outage::ALL.len()];
            announce(&outage);
            timeout(STUCK_TIMEOUT, run_outage(outage, zones, workload, rng))
                .await
                .with_context(|| format!("{outage:?}"))??;
            outages.push(outage);
        }
    }
    workload.reaches(plan.operations).await?;
    workload.is_stopping.set(true);
    Ok((count_each(faults), count_each(outages)))
}

/// Begins an outage, and ends it only after every cluster has deployed and more operations have
/// finished in spite of it.
async fn run_outage(
    outage: Outage,
    zones: &mut Zones,
    workload: &Workload,
    rng: &mut StdRng,
) -> anyhow::Result<()> {
    let device = NETWORK
        .devices()
        .choose(rng)
        .context("there is no device")?;
    workload.set_device_fault(outage == Outage::DeadDevice);
    outage.begin(zones, &device).await?;
    // Work that began before the outage may finish without proving anything, so this waits for
    // progress twice.
    for _ in 0..2 {
        workload.reaches(workload.finished.get() + 100).await?;
        deploy_what_is_published(zones).await;
    }
    outage.end(zones, &device).await?;
    catch_up(zones).await;
    workload.set_device_fault(false);
    Ok(())
}

/// Waits until every device has what is published now. Otherwise one version could meet two faults
/// in which a device refuses everything, with a healthy spell between them, and would rightly be
/// blamed.
async fn catch_up(cloud: &Cloud) {
    deploy_what_is_published(cloud).await;
    for cluster in NETWORK.clusters() {
        while !cloud
            .cluster(&cluster)
            .await
            .details
            .behind_devices
            .is_empty()
        {
            sleep(Duration::from_millis(100)).await;
        }
    }
}

async fn deploy_what_is_published(cloud: &Cloud) {
    for cluster in NETWORK.clusters() {
        let published = cloud.cluster(&cluster).await.last_new_version.0;
        while cloud.cluster(&cluster).await.deployed_version.0 < published {
            sleep(Duration::from_millis(100)).await;
        }
    }
}

fn count_each<T: Ord>(items: Vec<T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items
        .into_iter()
        .for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

async fn follow_events(reader: &mut EventReader, workload: &Workload) -> anyhow::Result<()> {
    while !workload.is_stopping.get() {
        reader.read(Duration::from_secs(1)).await?;
    }
    Ok(())
}

async fn watch_invariants(
    cloud: &Cloud,
    workload: &Workload,
    checks: &Cell<usize>,
) -> anyhow::Result<()> {
    while !workload.is_stopping.get() {
        let Invariants { violations } = cloud.admin.get("/admin/v1/invariants").await?;
        ensure!(
            violations.is_empty(),
            "invariants broke during the run: {violations:#?}"
        );
        checks.set(checks.get() + 1);
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
