//! A quiet tenant's orders, alone and beside a noisy one. Each kind of noise has an installation of its own.

mod noise;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
pub use noise::Noise;
use serde_json::{Value, json};

use tokio::time::timeout;

use super::{
    dashboard::{read_page, sign_in},
    load::{median, milliseconds},
    site::Line,
};
use crate::{Cloud, Layout, Res, Zones, program_beside, wider_inventory};

const AMS: &str = "ams-1-a";
/// The quiet tenant orders for at least this long, and at least this often.
const SPAN: Duration = Duration::from_secs(5);
const FEWEST_ORDERS: usize = 6;
const STUCK: Duration = Duration::from_secs(120);
pub const SIZES: [usize; 2] = [290, 2_900];

/// In milliseconds, from sending an order until it is done. A median would hide one long stall.
pub struct Slowdown {
    pub mean_alone: f64,
    pub mean: f64,
    pub slowest: f64,
}

/// Medians in milliseconds, at each of the `SIZES` of the other tenant's trunk.
pub struct Scaling {
    /// The quiet tenant's list of notices, with ten maintenances on that trunk's cluster.
    pub notices: [f64; 2],
    /// Its Home, which shows them.
    pub home: [f64; 2],
    /// Moving that trunk to another cluster.
    pub relocation: [f64; 2],
}

/// The noisy tenant has a trunk in Amsterdam. The quiet one is the installation's second tenant.
struct Street {
    zones: Zones,
    noisy: Line,
}

pub async fn slowdown(noise: Noise) -> Result<Slowdown> {
    let street = Street::start().await;
    let quiet = line(
        &street.zones.as_stranger(),
        if noise.shares_cluster() {
            "ams-1"
        } else {
            "fra-1"
        },
    )
    .await;
    noise.prepare(&street).await?;
    let alone = order_in_turn(&quiet).await?;
    let mut clients = noise.start(&street).await?;
    let beside = timeout(STUCK, order_in_turn(&quiet))
        .await
        .context("the quiet tenant's order is stuck")??;
    // A client ends only when it gets an answer that it did not expect, and then there was no such noise.
    if let Some(ended) = clients.try_join_next() {
        ended??;
    }
    noise.require_effect(&street).await?;
    let mean = |times: &[f64]| times.iter().sum::<f64>() / times.len() as f64;
    Ok(Slowdown {
        mean_alone: mean(&alone),
        mean: mean(&beside),
        slowest: beside.iter().copied().fold(0.0, f64::max),
    })
}

pub async fn scaling() -> Result<Scaling> {
    let mut scaling = Scaling {
        notices: [0.0; 2],
        home: [0.0; 2],
        relocation: [0.0; 2],
    };
    for (index, size) in SIZES.into_iter().enumerate() {
        let street = Street::start().await;
        line(&street.zones.as_stranger(), "fra-1").await;
        street.fill(size).await?;
        street.plan_maintenances().await;
        let read_notices = async || {
            Ok(street
                .zones
                .stranger
                .get::<Value>("/cic/v1/maintenanceNotices")
                .await
                .map(drop)?)
        };
        scaling.notices[index] = median_time(read_notices).await?;
        let cookie = sign_in(&street.zones, &street.zones.accounts.tenants[1].token).await?;
        scaling.home[index] =
            median_time(async || read_page(&street.zones, &cookie, "").await).await?;

        street.add_second_cluster().await?;
        let mut relocations = Vec::new();
        for switch in ["ams-access-2", "ams-access-1", "ams-access-2"] {
            let started = Instant::now();
            relocate(&street.zones, &street.noisy.trunk, switch).await?;
            relocations.push(milliseconds(started));
        }
        scaling.relocation[index] = median(relocations);
    }
    Ok(scaling)
}

impl Street {
    async fn start() -> Self {
        let zones = Layout {
            program: program_beside,
            ..Layout::of(1)
        }
        .start()
        .await;
        Self {
            noisy: line(&zones, "ams-1").await,
            zones,
        }
    }

    async fn lift_connection_quota(&self) {
        self.zones
            .set_quotas(json!({"privateConnectionsPerTrunk": 3_000}))
            .await;
    }

    async fn fill(&self, connections: usize) -> Result<()> {
        self.lift_connection_quota().await;
        let orders = futures::stream::iter(0..connections).map(|_| self.noisy.create());
        orders.buffer_unordered(500).try_collect::<Vec<_>>().await?;
        self.zones.database.execute("VACUUM ANALYZE").await;
        Ok(())
    }

    async fn plan_maintenances(&self) {
        for _ in 0..10 {
            self.zones.planned_maintenance(AMS, &[]).await;
        }
    }

    async fn add_second_cluster(&self) -> Result<()> {
        let mut inventory = wider_inventory();
        inventory["points_of_presence"][0]["clusters"][1]["handoff_vlans"] = "1000-3999".into();
        Ok(self.zones.put_inventory(&inventory).await.map(drop)?)
    }
}

async fn median_time(read: impl AsyncFn() -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..500 {
        let started = Instant::now();
        read().await?;
        times.push(milliseconds(started));
    }
    Ok(median(times))
}

async fn line(tenant: &Cloud, pop: &str) -> Line {
    Line {
        api: tenant.tenant.clone(),
        trunk: tenant.active_trunk(pop).await,
        folder: tenant.folder.clone(),
    }
}

async fn relocate(cloud: &Cloud, trunk: &Res, switch: &str) -> Result<()> {
    let body = json!({"accessDeviceName": switch, "oldPortsWork": true});
    cloud
        .support
        .finish(
            cloud
                .support
                .post(&format!("{trunk}:relocate"), &body)
                .await?,
        )
        .await?;
    Ok(())
}

/// Creates a connection and deletes it, again and again, and returns the time of each order.
async fn order_in_turn(line: &Line) -> Result<Vec<f64>> {
    let began = Instant::now();
    let mut times = Vec::new();
    while began.elapsed() < SPAN || times.len() < FEWEST_ORDERS {
        let started = Instant::now();
        let connection = line.create().await?;
        times.push(milliseconds(started));
        let started = Instant::now();
        line.delete(&connection).await?;
        times.push(milliseconds(started));
    }
    Ok(times)
}
