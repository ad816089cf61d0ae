//! Customers order at random from three zones while faults strike, and then everything is accounted for.
//!
//! The seed fixes the faults and each customer's dice. How they interleave is up to the machine.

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
use customer::{Crowd, Customer};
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

use crate::{Cloud, Layout, Zones, network::Network};

/// Whatever takes longer than this is wedged.
const WEDGED: Duration = Duration::from_secs(180);
const NETWORK: Network = Network { pops: 3 };

/// The run goes on until it has reached all three counts. The kinds of fault take turns, and so do the kinds of outage.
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
    /// How many of each kind there were.
    pub operations: BTreeMap<String, usize>,
    pub faults: BTreeMap<Fault, usize>,
    pub outages: BTreeMap<Outage, usize>,
    /// How many orders were refused at once because of a dead device.
    pub refusals: usize,
    /// How often the invariants were checked while it ran.
    pub checks: usize,
    pub resources_left: usize,
    /// Each is survived, but stops its clusters for a second and shows that the lock order is broken somewhere.
    pub deadlocks: usize,
}

pub async fn run(plan: &Plan) -> anyhow::Result<Report> {
    let layout = Layout {
        agent_options: &["--drift-interval=2s"],
        ..layout(plan.program)
    };
    let mut zones = layout.brisk().option("--set-aside-after=3s").start().await;
    let report = run_on(&mut zones, plan).await;
    report.with_context(|| {
        format!(
            "seed {} failed; its logs are in {}",
            plan.seed,
            zones.keep().display()
        )
    })
}

fn layout(program: fn(&str) -> Command) -> Layout {
    // Postgres keeps the connections that have gone silent, beside their replacements.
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
    let mut dice = StdRng::seed_from_u64(plan.seed);
    let crowd = Crowd {
        mischief: true,
        ..Crowd::default()
    };
    let mut customers = Customer::enrol(zones, plan.customers, &mut dice).await?;
    NETWORK
        .devices()
        .try_for_each(|device| zones.simulator.set_faults(&device, fault::healthy()))?;

    let cloud = zones.near(1);
    let checks = Cell::new(0);
    let ((faults, outages), ..) = tokio::try_join!(
        strike(zones, plan, &crowd, &mut dice),
        try_join_all(customers.iter_mut().map(|customer| customer.work(&crowd))),
        watch_invariants(&cloud, &crowd, &checks),
    )?;
    audit::everything(zones, &customers).await?;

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
        refusals: crowd.refusals.get(),
        checks: checks.get(),
        resources_left,
        deadlocks,
    })
}

/// Strikes with up to three faults at a time, spread evenly over the operations, and with outages between them. It then
/// sends the customers home.
async fn strike(
    zones: &mut Zones,
    plan: &Plan,
    crowd: &Crowd,
    dice: &mut StdRng,
) -> anyhow::Result<(BTreeMap<Fault, usize>, BTreeMap<Outage, usize>)> {
    let started = Instant::now();
    let announce = |what: &dyn std::fmt::Debug| {
        println!(
            "{:>5.0}s {:>6} operations: {what:?}",
            started.elapsed().as_secs_f64(),
            crowd.finished.get()
        );
    };
    let mut faults = Vec::new();
    let mut outages = Vec::new();
    while faults.len() < plan.faults {
        let mut deck = Fault::ALL.to_vec();
        deck.shuffle(dice);
        while !deck.is_empty() {
            crowd
                .reaches(plan.operations * (faults.len() + 1) / (plan.faults + Fault::ALL.len()))
                .await?;
            let hand = deck.split_off(deck.len().saturating_sub(dice.random_range(1..=3)));
            announce(&hand);
            // Other faults can keep it from being healed for long enough that the device is set aside.
            crowd.set_device_trouble(hand.contains(&Fault::DeviceUnreachable));
            fault::strike_together(zones, &hand, dice).await?;
            timeout(WEDGED, catch_up(zones))
                .await
                .with_context(|| format!("deploys never resumed after {hand:?}"))?;
            crowd.set_device_trouble(false);
            faults.extend(hand);
        }
        while outages.len() < plan.outages * faults.len().min(plan.faults) / plan.faults {
            let outage = Outage::ALL[outages.len() % Outage::ALL.len()];
            announce(&outage);
            timeout(WEDGED, outlast(outage, zones, crowd, dice))
                .await
                .with_context(|| format!("{outage:?}"))??;
            outages.push(outage);
        }
    }
    crowd.reaches(plan.operations).await?;
    crowd.closing.set(true);
    Ok((tally(faults), tally(outages)))
}

/// Mends the outage only after every cluster has deployed, and more operations have ended, in spite of it.
async fn outlast(
    outage: Outage,
    zones: &mut Zones,
    crowd: &Crowd,
    dice: &mut StdRng,
) -> anyhow::Result<()> {
    let device = NETWORK
        .devices()
        .choose(dice)
        .context("there is no device")?;
    crowd.set_device_trouble(outage == Outage::DeadDevice);
    outage.begin(zones, &device).await?;
    // What was under way may end without proving anything, so this looks twice.
    for _ in 0..2 {
        crowd.reaches(crowd.finished.get() + 100).await?;
        deploy_what_is_published(zones).await;
    }
    outage.mend(zones, &device).await?;
    catch_up(zones).await;
    crowd.set_device_trouble(false);
    Ok(())
}

/// Waits until every device has what is published now. So no version meets a device that refuses everything twice, with
/// a good spell between, which would rightly get it blamed.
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

fn tally<T: Ord>(items: Vec<T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items
        .into_iter()
        .for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

async fn watch_invariants(
    cloud: &Cloud,
    crowd: &Crowd,
    checks: &Cell<usize>,
) -> anyhow::Result<()> {
    while !crowd.closing.get() {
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
