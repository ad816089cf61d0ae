//! The loads that a noisy tenant, or staff on its behalf, can cause within the default rate limit.

use std::{convert::Infallible, time::Duration};

use anyhow::{Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};
use trunkline_device::SimFaults;
use trunkline_domain::Reason;

use super::{AMS, SIZES, Tenants, relocate};
use crate::{Cloud, ResourceRef, connection_body, path, peering, test_inventory};

/// This rate is just under the default rate limit.
const REQUESTS_PER_SECOND: u32 = 900;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Noise {
    /// 64 clients order, nearly all of it over the quota.
    OverQuota,
    /// 64 clients order with a quota that lets 3,000 connections through.
    Burst,
    /// Devices take 2 s a commit and refuse one order, while the tenant orders, waits 3 s and cancels.
    Cancels,
    /// One of the cluster's two edges is out of service, and the tenant creates and deletes on a pool of 200.
    Churn,
    /// Four clients send an inventory of 5 MiB, which they have no role for.
    HugeInventories,
    /// Staff preview an inventory with 60 patterns of 1,024 ports.
    PortPatterns,
    /// Four clients list the operations of a connection that has 500 routes.
    HeavyPages,
    /// 200 clients send orders with `validateOnly`.
    Previews,
    /// Staff edit the inventory without a pause, while the tenant has 45,000 networks.
    InventoryEdits,
    /// Four clients read the notices of ten maintenances that each hit 2,900 connections.
    Notices,
    /// Staff move a trunk with 2,900 connections between two clusters, to and fro.
    Relocations,
    /// 500 clients send half a header.
    HalfHeaders,
}

pub(super) type Clients = JoinSet<Result<Infallible>>;

impl Noise {
    /// Whether the quiet tenant is on the noisy one's cluster.
    pub(super) fn shares_cluster(self) -> bool {
        matches!(self, Self::Cancels | Self::Churn | Self::Previews)
    }

    /// Sets up the state that both measurements need, the one with the noise and the one without
    /// it.
    pub(super) async fn prepare(self, tenants: &Tenants) -> Result<()> {
        let zones = &tenants.zones;
        match self {
            Self::Burst => tenants.lift_connection_quota().await,
            Self::Cancels => {
                // Orders that are rolling back count towards the quota too, so the default quota
                // would end the noise.
                tenants.lift_connection_quota().await;
                let reject_containing = Some("remote-as 4200100666".to_owned());
                let slow = SimFaults {
                    apply_delay_ms: 2_000,
                    reject_containing,
                    ..SimFaults::default()
                };
                zones.simulator.set_faults(&"ams-edge-1".parse()?, slow)?;
            }
            Self::Churn => {
                let mut inventory = test_inventory();
                let cluster = &mut inventory["points_of_presence"][0]["clusters"][0];
                cluster["handoff_vlans"] = "1000-1199".into();
                let edge = json!({"name": "ams-edge-2", "role": "edge", "model": "linux", "connect": "sim", "uplink": "up0"});
                cluster["devices"].as_array_mut().unwrap().push(edge);
                zones.put_inventory(&inventory).await?;
                zones
                    .cluster_command("devices/ams-edge-2:takeOutOfService")
                    .await;
            }
            Self::HeavyPages => drop(zones.long_history(&tenants.noisy.trunk, 300).await),
            Self::InventoryEdits => zones.many_networks(&zones.database, 45_000).await,
            Self::Notices => {
                tenants.fill(SIZES[1]).await?;
                tenants.plan_maintenances().await;
            }
            Self::Relocations => {
                tenants.fill(SIZES[1]).await?;
                tenants.add_second_cluster().await?;
            }
            Self::OverQuota
            | Self::HugeInventories
            | Self::PortPatterns
            | Self::Previews
            | Self::HalfHeaders => {}
        }
        Ok(())
    }

    /// Starts the noise, and returns once it has built up. It goes on until the clients are
    /// dropped.
    pub(super) async fn start(self, tenants: &Tenants) -> Result<Clients> {
        let Tenants { zones, noisy } = tenants;
        let [tenant, netinfra] = [
            &zones.accounts.tenants[0].token,
            &zones.accounts.tokens.netinfra,
        ];
        let http = crate::http();
        let request = |token: &str, method, path: &str| {
            http.request(method, format!("{}{path}", zones.address(0)))
                .bearer_auth(token)
        };
        let body = json!({"folderId": noisy.folder, "trunkConnectionId": noisy.trunk.id, "ipv4Peering": peering(65001)});
        let order = request(tenant, Method::POST, path::PRIVATE).json(&body);
        let inventory = |token, patterns| {
            let put = request(
                token,
                Method::PUT,
                "/inventory/v1/document?validateOnly=true",
            );
            put.body(with_patterns(patterns).to_string())
        };
        let cloud = Cloud::clone(zones);
        let trunk = noisy.trunk.clone();
        let clients = match self {
            Self::OverQuota | Self::Burst => repeat(64, &order, &[200, 429]),
            Self::Cancels => {
                zones.order_connection(&trunk, 666).await;
                JoinSet::from_iter([order_and_cancel(cloud, trunk)])
            }
            Self::Churn => JoinSet::from_iter([create_and_delete(cloud, trunk)]),
            Self::HugeInventories => repeat(4, &inventory(tenant, 100_000), &[403]),
            Self::PortPatterns => repeat(1, &inventory(netinfra, 60), &[400]),
            Self::HeavyPages => repeat(
                4,
                &request(tenant, Method::GET, "/operations?pageSize=1000"),
                &[200],
            ),
            Self::Previews => repeat(200, &order.query(&[("validateOnly", "true")]), &[200]),
            Self::InventoryEdits => JoinSet::from_iter([edit_inventory(cloud)]),
            Self::Notices => repeat(
                4,
                &request(tenant, Method::GET, "/cic/v1/maintenanceNotices"),
                &[200],
            ),
            Self::Relocations => JoinSet::from_iter([relocate_back_and_forth(cloud, trunk)]),
            Self::HalfHeaders => (0..500)
                .map(|_| send_half_a_header(zones.address(0).replace("http://", "")))
                .collect(),
        };
        sleep(Duration::from_secs(1)).await;
        Ok(clients)
    }

    /// Fails if the noise caused too few operations. Its clients accept some refusals, so they
    /// could otherwise run without causing the intended load.
    pub(super) async fn require_effect(self, tenants: &Tenants) -> Result<()> {
        let (operations, at_least) = match self {
            Self::Burst => ("workflow = 'connection.create'", 300),
            Self::Cancels => ("error->>'reason' = 'CANCELLED'", 1),
            _ => return Ok(()),
        };
        let own = format!(
            "operations WHERE folder_id = '{}' AND {operations}",
            tenants.noisy.folder
        );
        let count = tenants.zones.database.count(&own).await;
        ensure!(
            count >= at_least,
            "the noise has only {count} operations with {operations}"
        );
        Ok(())
    }
}

/// Each client sends the request again as soon as it has the answer, as far as the rate limit
/// allows.
fn repeat(clients: u32, request: &RequestBuilder, expected: &'static [u16]) -> Clients {
    let client = |request: RequestBuilder| async move {
        let mut pace = interval(Duration::from_secs(1) * clients / REQUESTS_PER_SECOND);
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            pace.tick().await;
            let reply = request.try_clone().unwrap().send().await?;
            let status = reply.status().as_u16();
            ensure!(
                expected.contains(&status),
                "the noise got {status}: {}",
                reply.text().await?
            );
            reply.bytes().await?;
        }
    };
    (0..clients)
        .map(|_| client(request.try_clone().unwrap()))
        .collect()
}

fn with_patterns(count: usize) -> Value {
    let mut inventory = test_inventory();
    let patterns = (0..count)
        .map(|slot| json!({"name": format!("p{slot}x[1-1024]"), "transceiver": "10GBASE-LR"}));
    inventory["points_of_presence"][0]["clusters"][0]["devices"][1]["ports"] = patterns.collect();
    inventory
}

async fn order_and_cancel(cloud: Cloud, trunk: ResourceRef) -> Result<Infallible> {
    let mut body = connection_body(&trunk, 100);
    body["folderId"] = cloud.folder.as_str().into();
    body["vlanId"].take();
    loop {
        let order: Value = cloud.tenant.post(path::PRIVATE, &body).await?;
        sleep(Duration::from_secs(3)).await;
        match cloud.tenant.cancel(order["id"].as_str().unwrap()).await {
            Err(error) if error.reason() != Some(Reason::TooLate) => return Err(error.into()),
            _ => {}
        }
    }
}

async fn create_and_delete(cloud: Cloud, trunk: ResourceRef) -> Result<Infallible> {
    loop {
        let connection = cloud.active_connection(&trunk, 100).await;
        cloud.delete(&connection).await.succeeds().await;
    }
}

async fn edit_inventory(cloud: Cloud) -> Result<Infallible> {
    loop {
        for last in [998, 999] {
            let pools = json!({"service_vlans": format!("100-{last}")});
            cloud
                .netinfra
                .patch::<Value>(&format!("/inventory/v1/clusters/{AMS}/pools"), &pools)
                .await?;
        }
    }
}

async fn relocate_back_and_forth(cloud: Cloud, trunk: ResourceRef) -> Result<Infallible> {
    loop {
        for switch in ["ams-access-2", "ams-access-1"] {
            relocate(&cloud, &trunk, switch).await?;
        }
    }
}

async fn send_half_a_header(address: String) -> Result<Infallible> {
    let mut stream = TcpStream::connect(address).await?;
    stream
        .write_all(b"GET /operations HTTP/1.1\r\nHost: trunk")
        .await?;
    std::future::pending().await
}
