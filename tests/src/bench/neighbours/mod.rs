//! Times a quiet tenant's orders, first alone and then beside a noisy tenant. Each kind of noise
//! gets an installation of its own.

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
    site::TenantTrunk,
};
use crate::{Cloud, Layout, ResourceRef, Zones, prebuilt_program, wider_inventory};

const AMS: &str = "ams-1-a";
/// The quiet tenant keeps ordering until this time has passed and it has placed `MIN_ORDERS`
/// orders.
const MIN_DURATION: Duration = Duration::from_secs(5);
const MIN_ORDERS: usize = 6;
const STUCK_TIMEOUT: Duration = Duration::from_secs(120);
pub const SIZES: [usize; 2] = [290, 2_900];

/// Times in milliseconds, from sending an order until it is done. They are means, because a median
/// would hide one long stall.
pub struct Slowdown {
    pub mean_alone: f64,
    pub mean: f64,
    pub slowest: f64,
}

/// Median times in milliseconds, one for each of the `SIZES`, which count the connections on the
/// noisy tenant's trunk.
pub struct Scaling {
    /// Reading the quiet tenant's notices, while the noisy trunk's cluster has ten maintenances.
    pub notices: [f64; 2],
    /// Reading the quiet tenant's Home page, which shows those notices.
    pub home: [f64; 2],
    /// Moving the noisy tenant's trunk to another cluster.
    pub relocation: [f64; 2],
}

/// An installation whose first tenant is the noisy one, with a trunk in Amsterdam. Its second
/// tenant is the quiet one.
struct Tenants {
    zones: Zones,
    noisy: TenantTrunk,
}

pub async fn slowdown(noise: Noise) -> Result<Slowdown> {
    let tenants = Tenants::start().await;
    let quiet = tenant_trunk(
        &tenants.zones.as_stranger(),
        if noise.shares_cluster() {
            "ams-1"
        } else {
            "fra-1"
        },
    )
    .await;
    noise.prepare(&tenants).await?;
    let alone = time_orders(&quiet).await?;
    let mut clients = noise.start(&tenants).await?;
    let beside = timeout(STUCK_TIMEOUT, time_orders(&quiet))
        .await
        .context("the quiet tenant's order is stuck")??;
    // A noisy client ends only when it gets an unexpected answer. The intended noise was then
    // missing, so the measurement is void.
    if let Some(ended) = clients.try_join_next() {
        ended??;
    }
    noise.require_effect(&tenants).await?;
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
        let tenants = Tenants::start().await;
        tenant_trunk(&tenants.zones.as_stranger(), "fra-1").await;
        tenants.fill(size).await?;
        tenants.plan_maintenances().await;
        let read_notices = async || {
            Ok(tenants
                .zones
                .stranger
                .get::<Value>("/cic/v1/maintenanceNotices")
                .await
                .map(drop)?)
        };
        scaling.notices[index] = median_time(read_notices).await?;
        let cookie = sign_in(&tenants.zones, &tenants.zones.accounts.tenants[1].token).await?;
        scaling.home[index] =
            median_time(async || read_page(&tenants.zones, &cookie, "").await).await?;

        tenants.add_second_cluster().await?;
        let mut relocations = Vec::new();
        for switch in ["ams-access-2", "ams-access-1", "ams-access-2"] {
            let started = Instant::now();
            relocate(&tenants.zones, &tenants.noisy.trunk, switch).await?;
            relocations.push(milliseconds(started));
        }
        scaling.relocation[index] = median(relocations);
    }
    Ok(scaling)
}

impl Tenants {
    async fn start() -> Self {
        let zones = Layout {
            program: prebuilt_program,
            ..Layout::of(1)
        }
        .start()
        .await;
        Self {
            noisy: tenant_trunk(&zones, "ams-1").await,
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

async fn tenant_trunk(tenant: &Cloud, pop: &str) -> TenantTrunk {
    TenantTrunk {
        api: tenant.tenant.clone(),
        trunk: tenant.active_trunk(pop).await,
        folder: tenant.folder.clone(),
    }
}

async fn relocate(cloud: &Cloud, trunk: &ResourceRef, switch: &str) -> Result<()> {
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

/// Creates and deletes a connection repeatedly, and returns each order's time in milliseconds.
async fn time_orders(tenant_trunk: &TenantTrunk) -> Result<Vec<f64>> {
    let began = Instant::now();
    let mut times = Vec::new();
    while began.elapsed() < MIN_DURATION || times.len() < MIN_ORDERS {
        let started = Instant::now();
        let connection = tenant_trunk.create().await?;
        times.push(milliseconds(started));
        let started = Instant::now();
        tenant_trunk.delete(&connection).await?;
        times.push(milliseconds(started));
    }
    Ok(times)
}
