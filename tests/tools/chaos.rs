//! Runs the long chaos test, and the measurements of recovery that have targets.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::ensure;
use clap::{Parser, ValueEnum};
use trunkline_tests::{
    chaos::{self, Outage, Plan, burst, recovery, stalls},
    prebuilt_program as program,
};

/// Runs three zones through faults, then times their recovery, the stalls in outages, and a burst. `make chaos` builds and runs it.
#[derive(Parser)]
struct Options {
    /// Which parts to run [default: all]
    parts: Vec<Part>,
    /// [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// At least this many operations
    #[arg(long, default_value_t = 100_000)]
    operations: usize,
    /// At least this many faults
    #[arg(long, default_value_t = 1_000)]
    faults: usize,
    /// This many outages, which last until work has gone on in spite of them
    #[arg(long, default_value_t = 20)]
    outages: usize,
    /// How many clients order at once
    #[arg(long, default_value_t = 48, value_parser = clap::value_parser!(u8).range(1..=64))]
    customers: u8,
    /// How many operations the burst has
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..))]
    burst: u32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Faults,
    Recovery,
    Stalls,
    Burst,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let mut code = ExitCode::SUCCESS;
    let parts = if options.parts.is_empty() {
        Part::value_variants()
    } else {
        &options.parts
    };
    for part in parts {
        let outcome = match part {
            Part::Faults => faults(&options, seed).await,
            Part::Recovery => recovery(seed).await,
            Part::Stalls => stalls(seed).await,
            Part::Burst => burst(options.burst as usize).await,
        };
        if let Err(error) = outcome {
            println!("FAILED: {error:#}");
            code = ExitCode::FAILURE;
        }
    }
    code
}

async fn faults(
    &Options {
        operations,
        faults,
        outages,
        customers,
        ..
    }: &Options,
    seed: u64,
) -> anyhow::Result<()> {
    println!("Faults, with seed {seed}");
    let started = Instant::now();
    let report = chaos::run(&Plan {
        seed,
        customers: customers.into(),
        operations,
        faults,
        outages,
        program,
    })
    .await?;
    println!(
        "  {} operations in {:.0?}: {:?}",
        report.outcomes.values().sum::<usize>(),
        started.elapsed(),
        report.outcomes
    );
    println!("  by kind: {:?}", report.operations);
    println!(
        "  {} faults: {:?}",
        report.faults.values().sum::<usize>(),
        report.faults
    );
    println!(
        "  {} outages: {:?}",
        report.outages.values().sum::<usize>(),
        report.outages
    );
    println!(
        "  {} more orders were refused at once, because of a dead device.",
        report.refusals
    );
    println!(
        "  None is lost, doubled or unfinished, and {} resources match the ledgers.",
        report.resources_left
    );
    println!(
        "  The invariants held at {} checks on the way, and the devices equal config(last_new).",
        report.checks
    );
    println!("  Deadlocks in Postgres: {}.", report.deadlocks);
    Ok(())
}

async fn recovery(seed: u64) -> anyhow::Result<()> {
    println!("Time until work resumes after kill -9");
    let recoveries = recovery::measure(seed, program).await?;
    let mut met = true;
    for (victim, target, kills) in [
        ("a server", 5, recoveries.servers),
        ("a lease's holder", 15, recoveries.agents),
    ] {
        let each: Vec<_> = kills
            .iter()
            .map(|kill| format!("{:.1?} ({} in flight)", kill.took, kill.in_flight))
            .collect();
        println!("  of {victim} (target {target}s): {}", each.join(", "));
        met &= kills
            .iter()
            .all(|kill| kill.took <= Duration::from_secs(target));
    }
    ensure!(met, "a target was missed");
    Ok(())
}

async fn stalls(seed: u64) -> anyhow::Result<()> {
    println!("The slowest order of a tenant that an outage does not concern");
    let mut met = true;
    for (outage, slowest) in stalls::measure(seed, program).await? {
        let target = match outage {
            Outage::SilentPostgres | Outage::PromotedStandby => 30,
            Outage::DeadRedis | Outage::FrozenRedis => 10,
            Outage::DeadDevice => 90,
        };
        println!("  {outage:?} (target {target}s): {slowest:.1?}");
        met &= slowest
            .iter()
            .all(|took| *took <= Duration::from_secs(target));
    }
    ensure!(met, "a target was missed");
    Ok(())
}

async fn burst(operations: usize) -> anyhow::Result<()> {
    println!("A burst of {operations} new connections, ordered while Redis is down");
    let burst = burst::measure(operations, program).await?;
    for (what, took) in [
        ("accepted", burst.accepted_in),
        ("drained", burst.drained_in),
    ] {
        println!(
            "  {what} in {took:.1?} ({:.0} a second)",
            operations as f64 / took.as_secs_f64()
        );
    }
    println!(
        "  All are ACTIVE and on the devices. Clusters: {}.",
        burst.clusters
    );
    for (when, used) in ["before", "at most", "after"].iter().zip(burst.redis) {
        println!(
            "  Redis {when}: {} KiB, {} keys",
            used.bytes / 1024,
            used.keys
        );
    }
    Ok(())
}
