//! The load generator. Like `tests/peers/peers/workload.py`, it is a closed loop, and it has the
//! same phases.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;

pub const IN_FLIGHT: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub per_second: f64,
    /// The median latency while only one workflow runs at a time.
    pub median_ms: f64,
    pub p99_ms: f64,
    /// The peak proportional set size (PSS) of the measured processes.
    pub memory_mib: f64,
}

impl Figures {
    /// Takes the median of each figure separately.
    pub fn median_of(runs: &[Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(figure).collect());
        let per_second = of(|run| run.per_second);
        let memory_mib = of(|run| run.memory_mib);
        Self {
            per_second,
            median_ms: of(|run| run.median_ms),
            p99_ms: of(|run| run.p99_ms),
            memory_mib,
        }
    }
}

/// Warms up, measures latency with one client, and then measures throughput with many. `run`
/// performs one workflow, and gets its client's number. The memory of `processes` and their
/// children is sampled throughout.
pub async fn measure(
    run: impl AsyncFn(usize) -> Result<()>,
    processes: Vec<u32>,
) -> Result<Figures> {
    let memory = super::cost::PeakMemory::watch(processes);
    phase(&run, 4, 3).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let (_, alone) = phase(&run, 1, 8).await?;
    let (per_second, _) = phase(&run, IN_FLIGHT, 10).await?;
    Ok(Figures {
        per_second,
        median_ms: median(alone.clone()),
        p99_ms: percentile(alone, 0.99),
        memory_mib: memory.mib(),
    })
}

pub fn median(values: Vec<f64>) -> f64 {
    percentile(values, 0.5)
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

/// Returns the workflows per second, and each workflow's latency in milliseconds. Workflows that
/// are in flight when the time is up finish, and are counted.
async fn phase(
    run: &impl AsyncFn(usize) -> Result<()>,
    clients: usize,
    seconds: u64,
) -> Result<(f64, Vec<f64>)> {
    let began = Instant::now();
    let client = async |number| {
        let mut latencies = Vec::new();
        while began.elapsed().as_secs() < seconds {
            let started = Instant::now();
            run(number).await?;
            latencies.push(milliseconds(started));
        }
        anyhow::Ok(latencies)
    };
    let latencies = try_join_all((0..clients).map(client)).await?.concat();
    Ok((
        latencies.len() as f64 / began.elapsed().as_secs_f64(),
        latencies,
    ))
}

/// Returns the smallest value that at least this share of the values do not exceed.
fn percentile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(share * values.len() as f64).ceil() as usize - 1]
}
