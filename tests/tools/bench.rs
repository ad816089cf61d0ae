//! Measures Trunkline and its peers in one run, and compares the ratios with the targets in
//! docs/reference/performance.md.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use trunkline_tests::bench::{
    Figures, growth,
    neighbours::{self, Noise},
    peers, real,
};

/// `make bench` builds and runs it.
#[derive(Parser)]
struct Options {
    /// Which parts to run [default: all]
    parts: Vec<Part>,
    /// Of the peers and `real`, which take turns. Each figure is the median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// As tests/peers/run names them. `pg8` is the floor: eight bare commits
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "restate,dbos,temporal-local,pg8"
    )]
    peers: Vec<String>,
    /// The loads of `neighbours` [default: all]
    #[arg(long, value_delimiter = ',')]
    noise: Vec<Noise>,
    /// How many connections each cluster has before `real` starts. The targets are for the default
    #[arg(long, default_value_t = real::CONNECTIONS_PER_CLUSTER)]
    connections: usize,
    /// Also prints where `real` spends its time, for each workflow. This slows it
    #[arg(long)]
    profile: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Peers,
    Real,
    Slow,
    /// With monapp
    Growth,
    Idle,
    /// A quiet tenant's order beside each of a noisy one's loads
    Neighbours,
    /// Notices and a relocation, with ten times the connections on one trunk
    Scaling,
}

#[derive(Default)]
struct Verdicts {
    missed: usize,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let mut verdicts = Verdicts::default();
    compare_with_peers(&options, &mut verdicts).await?;
    if options.has(Part::Slow) {
        let (commits, took) = real::slow_devices().await?;
        verdicts.at_most(
            &format!(
                "slow devices: commits for {} operations, in {took:.1?}",
                real::AT_ONCE
            ),
            commits as f64,
            4.0,
        );
    }
    if options.has(Part::Growth) {
        let growth::Growth { timings, monapp } = growth::measure().await?;
        for (name, [small, large]) in timings {
            let target = if name == growth::STEPS { 1.2 } else { 1.3 };
            verdicts.at_most(
                &format!("growth: {name}, from {small:.2} to {large:.2} ms"),
                large / small,
                target,
            );
        }
        let what = format!(
            "monapp: seconds, for a poll of {:.1?} and a scrape of {:.1?}",
            monapp.poll, monapp.scrape
        );
        verdicts.at_most(&what, (monapp.poll + monapp.scrape).as_secs_f64(), 5.0);
        verdicts.at_most("monapp: MiB", monapp.memory_mib, 300.0);
    }
    if options.has(Part::Idle) {
        verdicts.at_most(
            "idle: percent of a core",
            real::idle(options.profile).await?,
            1.0,
        );
    }
    if options.has(Part::Neighbours) {
        let noises = if options.noise.is_empty() {
            Noise::value_variants()
        } else {
            &options.noise
        };
        for &noise in noises {
            let neighbours::Slowdown {
                mean_alone,
                mean,
                slowest,
            } = neighbours::slowdown(noise).await?;
            let what = format!(
                "neighbours: {noise:?}, from {mean_alone:.0} to {mean:.0} ms; slowest {slowest:.0} ms"
            );
            verdicts.at_most(&what, mean / mean_alone, 5.0);
        }
    }
    if options.has(Part::Scaling) {
        let neighbours::Scaling {
            notices,
            home,
            relocation,
        } = neighbours::scaling().await?;
        for (name, [small, large], target) in [
            ("another's notices", notices, 5.0),
            ("another's Home", home, 5.0),
            ("a relocation", relocation, 13.0),
        ] {
            verdicts.at_most(
                &format!("scaling: {name}, from {small:.2} to {large:.2} ms"),
                large / small,
                target,
            );
        }
    }
    Ok(if verdicts.missed == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn compare_with_peers(options: &Options, verdicts: &mut Verdicts) -> Result<()> {
    let mut runs = BTreeMap::<&str, Vec<_>>::new();
    let mut record = |name, about: &str, figures: Figures| {
        println!("{} {about}", row(name, &figures));
        runs.entry(name).or_default().push(figures);
    };
    for _ in 0..options.runs {
        if options.has(Part::Real) {
            let figures = real::provisioning(options.connections, options.profile).await?;
            record("real", "", figures);
        }
        for peer in options.peers.iter().filter(|_| options.has(Part::Peers)) {
            let (version, figures) = peers::measure(peer)?;
            record(peer, &version, figures);
        }
    }
    let medians: BTreeMap<_, _> = runs
        .iter()
        .map(|(name, runs)| (*name, Figures::median_of(runs)))
        .collect();
    if options.runs > 1 {
        medians.iter().for_each(|(name, figures)| {
            println!("{} median of {}", row(name, figures), options.runs)
        });
    }
    let Some(restate) = medians.get("restate") else {
        return Ok(());
    };
    if let Some(real) = medians.get("real") {
        verdicts.at_least(
            "real: throughput over Restate's",
            real.per_second / restate.per_second,
            1.5,
        );
        verdicts.at_most(
            "real: median latency over Restate's",
            real.median_ms / restate.median_ms,
            1.0,
        );
        verdicts.at_most(
            "real: memory over Restate's",
            real.memory_mib / restate.memory_mib,
            0.5,
        );
    }
    Ok(())
}

fn row(
    name: &str,
    Figures {
        per_second,
        median_ms,
        p99_ms,
        memory_mib,
    }: &Figures,
) -> String {
    format!(
        "{name:15}{per_second:6.0} a second; alone {median_ms:6.1} ms, p99 {p99_ms:6.1} ms; {memory_mib:4.0} MiB;"
    )
}

impl Options {
    fn has(&self, part: Part) -> bool {
        self.parts.is_empty() || self.parts.contains(&part)
    }
}

impl Verdicts {
    fn at_most(&mut self, what: &str, figure: f64, target: f64) {
        self.report(
            figure <= target,
            &format!("{figure:7.2}, at most {target:<4} {what}"),
        );
    }

    fn at_least(&mut self, what: &str, figure: f64, target: f64) {
        self.report(
            figure >= target,
            &format!("{figure:7.2}, at least {target:<3} {what}"),
        );
    }

    fn report(&mut self, met: bool, line: &str) {
        self.missed += usize::from(!met);
        println!("{:6}{line}", if met { "met" } else { "MISSED" });
    }
}
