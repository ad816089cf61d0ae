//! The installation that benchmarks run on: one zone with default settings, and two tenants who
//! each have a trunk on every cluster.

use std::{ops::Deref, process::Command};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use trunkline_client::Client;
use trunkline_wire::operation::Operation;

use super::load::IN_FLIGHT;
use crate::{
    Layout, ResourceRef, Zones,
    network::{self, Network},
    path, peering,
};

pub struct Site {
    pub zones: Zones,
    pub network: Network,
    trunks: Vec<TenantTrunk>,
}

/// A trunk, with the client and the folder of the tenant that orders connections on it.
pub struct TenantTrunk {
    pub api: Client,
    pub trunk: ResourceRef,
    pub folder: String,
}

impl Site {
    pub async fn start(
        clusters: usize,
        program: fn(&str) -> Command,
        postgres_settings: &'static [&str],
    ) -> Self {
        let network = Network { pops: clusters };
        let zones = Layout {
            inventory: network.inventory(),
            program,
            postgres_settings,
            ..Layout::of(1)
        }
        .start()
        .await;
        network::lift_quotas(&zones).await;
        let mut trunks = Vec::new();
        for tenant in [(*zones).clone(), zones.as_stranger()] {
            for index in 0..clusters {
                let trunk = tenant.active_trunk(&network.pop(index)).await;
                trunks.push(TenantTrunk {
                    api: tenant.tenant.clone(),
                    trunk,
                    folder: tenant.folder.clone(),
                });
            }
        }
        Self {
            zones,
            network,
            trunks,
        }
    }

    /// Picks a trunk by number. Consecutive numbers give trunks on different clusters.
    pub fn trunk(&self, number: usize) -> &TenantTrunk {
        &self.trunks[number % self.trunks.len()]
    }

    /// Adds `count` connections, spread evenly over the clusters.
    pub async fn fill(&self, count: usize) -> Result<()> {
        let orders = stream::iter(0..count).map(|number| self.trunk(number).create());
        orders
            .buffer_unordered(IN_FLIGHT * self.network.pops.div_ceil(16))
            .try_collect::<Vec<_>>()
            .await
            .map(drop)
    }

    /// Returns the process ids of the server, the agent, Postgres and Redis, in that order.
    pub fn processes(&self) -> Vec<u32> {
        [
            &self.servers[0],
            &self.agents[0],
            &self.postgres.process,
            &self.redis.process,
        ]
        .map(|process| process.id())
        .into()
    }

    pub async fn check_invariants(self) -> Result<()> {
        let violations = self.database.violations(&self.simulator).await;
        let unfinished = self
            .database
            .count("operations WHERE next_step IS NOT NULL")
            .await;
        ensure!(
            violations.is_empty() && unfinished == 0,
            "{unfinished} are unfinished, and these broke: {violations:?}"
        );
        Ok(())
    }
}

impl TenantTrunk {
    /// Orders a connection that has a BGP key, and leaves the choice of its VLAN to the server.
    pub async fn order(&self) -> Result<Operation> {
        let mut peering = peering(65001);
        peering["peerBgpMd5Key"] = "a-key-to-encrypt".into();
        let body = json!({"folderId": self.folder, "trunkConnectionId": self.trunk.id, "ipv4Peering": peering});
        Ok(self.api.post(path::PRIVATE, &body).await?)
    }

    pub async fn create(&self) -> Result<ResourceRef> {
        self.created(self.order().await?).await
    }

    pub async fn created(&self, order: Operation) -> Result<ResourceRef> {
        let done = self.api.finish(order).await?;
        let result = Value::from(done.response.clone());
        ensure!(
            result["status"] == "ACTIVE" && result["vlanId"].is_string(),
            "a connection ended as {result}"
        );
        Ok(ResourceRef {
            collection: path::PRIVATE,
            id: done.resource_id().to_owned(),
        })
    }

    pub async fn delete(&self, connection: &ResourceRef) -> Result<()> {
        Ok(self
            .api
            .finish(self.api.delete(&connection.to_string()).await?)
            .await
            .map(drop)?)
    }
}

impl Deref for Site {
    type Target = Zones;

    fn deref(&self) -> &Zones {
        &self.zones
    }
}
