//! Customers order at random from three zones while faults strike, and then everything is accounted for.
//!
//! The seed fixes the faults and each customer's dice. How they interleave is up to the machine.

mod audit;
pub mod burst;
mod customer;
mod fault;
mod ledger;
pub mod recovery;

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
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tokio::time::{sleep, timeout};
use trunkline_wire::admin::Invariants;

use crate::{Cloud, Layout, Zones, network::Network};

/// Whatever takes longer than this is wedged.
const WEDGED: Duration = Duration::from_secs(180);
const NETWORK: Network = Network { pops: 3 };

/// The run goes on until it has reached both counts. The kinds of fault take turns.
pub struct Plan {
    pub seed: u64,
    pub customers: usize,
    pub operations: usize,
    pub faults: usize,
    pub program: fn(&str) -> Command,
}

#[derive(Debug)]
pub struct Report {
    /// How many operations ended in each way.
    pub outcomes: BTreeMap<String, usize>,
    /// How many of each kind there were.
    pub operations: BTreeMap<String, usize>,
    pub faults: BTreeMap<Fault, usize>,
    /// How often the invariants were checked while it ran.
    pub checks: usize,
    pub resources_left: usize,
    /// Each is survived, but stops its clusters for a second and shows that the lock order is broken somewhere.
    pub deadlocks: usize,
}

pub async fn run(plan: &Plan) -> anyhow::Result<Report> {
    let layout = Layout { inventory: NETWORK.inventory(), program: plan.program, ..Layout::of(3) };
    let mut zones = layout.brisk().start().await;
    let report = run_on(&mut zones, plan).await;
    report.with_context(|| format!("seed {} failed; its logs are in {}", plan.seed, zones.keep().display()))
}

async fn run_on(zones: &mut Zones, plan: &Plan) -> anyhow::Result<Report> {
    let mut dice = StdRng::seed_from_u64(plan.seed);
    let crowd = Crowd { mischief: true, ..Crowd::default() };
    let mut customers = Customer::enrol(zones, plan.customers, &mut dice).await?;
    NETWORK.devices().try_for_each(|device| zones.simulator.set_faults(&device, fault::healthy()))?;

    let (cloud, checks) = (zones.near(1), Cell::new(0));
    let (faults, ..) = tokio::try_join!(
        strike(zones, plan, &crowd, &mut dice),
        try_join_all(customers.iter_mut().map(|customer| customer.work(&crowd))),
        watch_invariants(&cloud, &crowd, &checks),
    )?;
    audit::everything(zones, &customers).await?;

    let (mut outcomes, mut operations) = (BTreeMap::new(), BTreeMap::new());
    for receipt in customers.iter().flat_map(|customer| &customer.receipts) {
        let outcome = receipt.failure.map_or("SUCCEEDED".to_owned(), |reason| reason.to_string());
        *outcomes.entry(outcome).or_default() += 1;
        *operations.entry(receipt.description.clone()).or_default() += 1;
    }
    let resources_left = customers.iter().map(|customer| customer.ledger.entries.len()).sum();
    let deadlocks = zones.postgres_log().matches("deadlock detected").count();
    Ok(Report { outcomes, operations, faults, checks: checks.get(), resources_left, deadlocks })
}

/// Strikes with up to three faults at a time, spread evenly over the operations, and then sends the customers home.
async fn strike(
    zones: &mut Zones,
    plan: &Plan,
    crowd: &Crowd,
    dice: &mut StdRng,
) -> anyhow::Result<BTreeMap<Fault, usize>> {
    let (mut struck, mut count, started) = (BTreeMap::new(), 0, Instant::now());
    while count < plan.faults {
        let mut deck = Fault::ALL.to_vec();
        deck.shuffle(dice);
        while !deck.is_empty() {
            crowd.reaches(plan.operations * (count + 1) / (plan.faults + Fault::ALL.len())).await?;
            let hand = deck.split_off(deck.len().saturating_sub(dice.random_range(1..=3)));
            println!("{:>5.0}s {:>6} operations: {hand:?}", started.elapsed().as_secs_f64(), crowd.finished.get());
            fault::strike_together(zones, &hand, dice).await?;
            timeout(WEDGED, catch_up(zones)).await.with_context(|| format!("deploys never resumed after {hand:?}"))?;
            count += hand.len();
            hand.into_iter().for_each(|fault| *struck.entry(fault).or_default() += 1);
        }
    }
    crowd.reaches(plan.operations).await?;
    crowd.closing.set(true);
    Ok(struck)
}

/// Waits until what is published now is deployed. So no version meets a device that refuses everything twice, with a
/// good spell between, which would rightly get it blamed.
async fn catch_up(cloud: &Cloud) {
    for cluster in NETWORK.clusters() {
        let published = cloud.cluster(&cluster).await.last_new_version.0;
        while cloud.cluster(&cluster).await.deployed_version.0 < published {
            sleep(Duration::from_millis(100)).await;
        }
    }
}

async fn watch_invariants(cloud: &Cloud, crowd: &Crowd, checks: &Cell<usize>) -> anyhow::Result<()> {
    while !crowd.closing.get() {
        let Invariants { violations } = cloud.admin.get("/admin/v1/invariants").await?;
        ensure!(violations.is_empty(), "invariants broke during the run: {violations:#?}");
        checks.set(checks.get() + 1);
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
