//! The crate's tests, and the cluster that they share.

mod diff;
mod render;
mod simulator;
mod transaction;

use std::{fmt::Debug, str::FromStr};

use serde_json::json;
use tempfile::TempDir;
use trunkline_domain::{
    config::{AttachmentConfig, ClusterConfig, ConnectionConfig, TrunkConfig},
    marker::{Epoch, Fence, Version},
    peering::BgpKey,
};

use crate::{Access, Devices, Failure, SimFaults, SimState, Simulator};

const ACCESS: usize = 0;
const EDGE: usize = 1;
const KEY: &str = "s3cret-key";

fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn empty() -> ClusterConfig {
    let topology = json!({
        "asn": 4_200_000_000_u32,
        "servicePrefixes": {"CLOUD_SERVICE_S3": ["203.0.113.0/24"]},
        "devices": [
            {"name": "access", "role": "access", "model": "linux", "connect": "sim", "uplink": "up0",
             "edge": {"device": "edge", "interface": "down0"},
             "ports": [{"name": "port[1-4]", "transceiver": "10GBASE-LR"}]},
            {"name": "edge", "role": "edge", "model": "linux", "connect": "sim", "uplink": "up0"},
        ],
    });
    ClusterConfig::new(serde_json::from_value(topology).unwrap(), [])
}

/// A trunk `t` with an attached private connection `c`.
fn simple() -> ClusterConfig {
    let mut config = empty();
    config
        .trunks
        .insert(parse("t"), trunk(100, json!({"single": "port1"})));
    config
        .connections
        .insert(parse("c"), private("t", 42, 1000));
    config.attachments.insert(
        parse("c"),
        AttachmentConfig {
            prefixes: [parse("10.128.0.0/24")].into(),
            ..Default::default()
        },
    );
    config
}

/// A config with every kind of trunk and connection.
fn full() -> ClusterConfig {
    let mut config = simple();
    config
        .trunks
        .insert(parse("lag"), trunk(101, json!({"lag": ["port2", "port3"]})));
    config
        .trunks
        .insert(parse("partner1"), trunk(102, json!({"partner": "port4"})));
    config
        .trunks
        .insert(parse("partner2"), trunk(103, json!({"partner": "port4"})));
    let reach = json!({"public": {"services": ["CLOUD_SERVICE_S3"], "accepted": ["198.18.0.0/24"],
                                  "natAddresses": ["198.51.100.9"], "subnetAllotted": true}});
    let public = ConnectionConfig {
        reach: serde_json::from_value(reach).unwrap(),
        ..private("lag", 43, 1001)
    };
    config.connections.insert(parse("public"), public);
    config
}

fn trunk(service_vlan: u16, ports: serde_json::Value) -> TrunkConfig {
    let trunk = json!({"accessDevice": "access", "ports": ports, "serviceVlan": service_vlan, "capacityMbps": 50});
    serde_json::from_value(trunk).unwrap()
}

fn private(trunk: &str, vlan: u16, handoff_vlan: u16) -> ConnectionConfig<BgpKey> {
    let addresses = json!({"subnet": "10.9.0.0/30", "cloudIp": "10.9.0.1", "peerIp": "10.9.0.2"});
    let connection = json!({
        "trunk": trunk, "vlan": vlan, "handoffVlan": handoff_vlan,
        "peering": {"addresses": addresses, "peerAsn": 4_294_967_294_u32, "key": KEY},
        "reach": {"private": {"staticRoutes": []}},
    });
    serde_json::from_value(connection).unwrap()
}

fn connection(config: &mut ClusterConfig) -> &mut ConnectionConfig<BgpKey> {
    config.connections.get_mut(&parse("c")).unwrap()
}

fn fence(epoch: Epoch) -> Fence {
    Fence {
        installation: parse("ours"),
        epoch,
        adopt: Vec::new(),
    }
}

/// Simulated devices, fenced at epoch 1.
struct Cluster {
    devices: Devices,
    simulator: Simulator,
    dir: TempDir,
}

impl Cluster {
    async fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let devices = Devices::new(Access {
            sim_dir: Some(dir.path().into()),
            ..Access::default()
        })
        .unwrap();
        devices
            .fence(&empty().topology.devices, &fence(1))
            .await
            .unwrap();
        Self {
            devices,
            simulator: Simulator::new(dir.path()),
            dir,
        }
    }

    /// Deploys the config, and returns all the devices' commands as one text.
    async fn deploy(&self, config: &ClusterConfig, version: Version) -> Result<String, Failure> {
        let deployed = self
            .devices
            .deploy(&config.topology.devices, config, &fence(1), version, false)
            .await?;
        Ok(deployed.commands.into_values().collect())
    }

    fn state(&self, device: &str) -> SimState {
        self.simulator.state(&parse(device)).unwrap()
    }

    fn set_faults(&self, device: &str, faults: serde_json::Value) {
        self.simulator
            .set_faults(
                &parse(device),
                serde_json::from_value::<SimFaults>(faults).unwrap(),
            )
            .unwrap();
    }
}
