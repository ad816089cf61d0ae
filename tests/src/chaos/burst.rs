//! Orders a great many connections while Redis is down, and measures how they drain once it is
//! back.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::{STUCK_TIMEOUT, audit};
use crate::{
    Layout, Zones,
    network::{Network, lift_quotas},
    wait::within,
};

const PER_CLUSTER: usize = 1_000;
const PER_TRUNK: usize = 100;

pub struct Burst {
    pub clusters: usize,
    pub accepted_in: Duration,
    pub drained_in: Duration,
    /// Redis's use before the burst, at its peak while the burst drained, and afterwards.
    pub redis: [RedisUse; 3],
}

#[derive(Clone, Copy)]
pub struct RedisUse {
    pub bytes: u64,
    pub keys: u64,
}

pub async fn measure(operations: usize, program: fn(&str) -> Command) -> anyhow::Result<Burst> {
    let network = Network {
        pops: operations.div_ceil(PER_CLUSTER),
    };
    let mut zones = Layout {
        inventory: network.inventory(),
        program,
        ..Layout::of(3)
    }
    .start()
    .await;
    let burst = measure_on(&mut zones, network, operations).await;
    burst.with_context(|| {
        format!(
            "the burst failed; its logs are in {}",
            zones.keep_files().display()
        )
    })
}

async fn measure_on(
    zones: &mut Zones,
    network: Network,
    operations: usize,
) -> anyhow::Result<Burst> {
    lift_quotas(zones).await;
    let clouds = [
        zones.preferring_server(0),
        zones.preferring_server(1),
        zones.preferring_server(2),
    ];
    let trunks = stream::iter(0..operations.div_ceil(PER_TRUNK));
    let trunks: Vec<_> = trunks
        .map(async |index| zones.active_trunk(&network.pop(index)).await)
        .buffered(8)
        .collect()
        .await;
    let before = settled_redis_use(zones).await?;

    zones
        .redis
        .process
        .stop(rustix::process::Signal::KILL)
        .await;
    let started = Instant::now();
    let order = async |index: usize| {
        let trunk = &trunks[index % trunks.len()];
        let vlan = 100 + index / trunks.len();
        clouds[index % clouds.len()]
            .order_connection(trunk, vlan as u16)
            .await;
    };
    stream::iter(0..operations)
        .for_each_concurrent(24, order)
        .await;
    let accepted_in = started.elapsed();
    let unfinished = async |zones: &Zones| {
        zones
            .database
            .count("operations WHERE next_step IS NOT NULL")
            .await
    };
    let mut left = unfinished(zones).await;
    ensure!(
        left < operations as i64,
        "no operation has finished while Redis was down"
    );

    zones.redis.restart().await?;
    let restarted = Instant::now();
    let mut last_progress = Instant::now();
    let mut peak = before;
    while left > 0 {
        sleep(Duration::from_secs(1)).await;
        let now_left = unfinished(zones).await;
        let used = redis_use(zones).await?;
        peak = RedisUse {
            bytes: peak.bytes.max(used.bytes),
            keys: peak.keys.max(used.keys),
        };
        if now_left < left {
            left = now_left;
            last_progress = Instant::now();
        }
        ensure!(
            last_progress.elapsed() < STUCK_TIMEOUT,
            "the burst stopped draining with {left} operations left"
        );
    }
    let drained_in = restarted.elapsed();

    let active = zones
        .database
        .count("resources WHERE status = 'ACTIVE'")
        .await;
    ensure!(
        active == (operations + trunks.len()) as i64,
        "only {active} resources are ACTIVE"
    );
    let after = settled_redis_use(zones).await?;
    audit::check_at_rest(zones, network).await?;
    Ok(Burst {
        clusters: network.pops,
        accepted_in,
        drained_in,
        redis: [before, peak, after],
    })
}

/// Waits until the leftover hints are consumed and cleaned up, and returns Redis's use then. Only
/// the workers' own few keys may remain.
async fn settled_redis_use(zones: &Zones) -> anyhow::Result<RedisUse> {
    let settled = within(STUCK_TIMEOUT, async || {
        redis_use(zones).await.ok().filter(|used| used.keys <= 10)
    })
    .await;
    settled.context("keys are left behind in Redis")
}

async fn redis_use(zones: &Zones) -> anyhow::Result<RedisUse> {
    let info: redis::InfoDict = zones.ask_redis("INFO").await;
    Ok(RedisUse {
        bytes: info.get("used_memory").context("Redis reports no memory")?,
        keys: zones.ask_redis("DBSIZE").await,
    })
}
