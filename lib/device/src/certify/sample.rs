//! The made-up customers that `certify` puts on a device. Their addresses are from the block for
//! benchmarks, which the Internet does not route.

use std::collections::BTreeSet;

use serde_json::json;
use trunkline_domain::{
    config::{ClusterConfig, DrainConfig, Topology},
    inventory::{Device, DeviceRole},
    net::VlanRanges,
};

use crate::Failure;

/// The BGP key of the test's private connection. It guards nothing.
pub const KEY: &str = "Certify-1!";
const TRUNK_COUNT: usize = 3;
const CONNECTION_COUNT: usize = 2;

/// Returns the part of the cluster that the test uses: the device, one neighbor, and the last VLANs
/// of each pool that no customer has. Orders take the first ones.
pub fn free_part(config: &ClusterConfig, device: &Device) -> Result<Topology, Failure> {
    let topology = &config.topology;
    let free = |pool: &VlanRanges, taken: BTreeSet<_>, count, name| {
        let free: Vec<_> = pool.iter().filter(|vlan| !taken.contains(vlan)).collect();
        let last = free.iter().rev().take(count).map(|vlan| vlan.get());
        let last = pool.among(&last.collect()).filter(|_| free.len() >= count);
        last.ok_or_else(|| {
            let message = format!("The test needs {count} free {name} in the device's cluster.");
            Failure::rejected(device, message)
        })
    };
    let service = config.trunks.values().map(|trunk| trunk.service_vlan);
    let handoff = config.connections.values().map(|link| link.handoff_vlan);
    let switch = match device.role {
        DeviceRole::Access => Some(device),
        DeviceRole::Edge => {
            let mut devices = topology.devices.iter();
            let switch = devices.find(|it| it.edge.is_some() && *it.edge_name() == device.name);
            switch.or(Some(device))
        }
    };
    let switch = switch
        .filter(|switch| !switch.ports.is_empty())
        .ok_or_else(|| {
            let message =
                "The test needs ports: on the device itself, or on a switch that leads to it.";
            Failure::rejected(device, message)
        })?;
    let edge = switch
        .edge
        .as_ref()
        .and_then(|link| topology.device(&link.device));
    Ok(Topology {
        asn: topology.asn,
        devices: [switch].into_iter().chain(edge).cloned().collect(),
        service_prefixes: from_json(json!({"CLOUD_SERVICE_S3": ["198.19.0.0/24"]})),
        track_gateway: topology.track_gateway,
        service_vlans: free(
            &topology.service_vlans,
            service.collect(),
            TRUNK_COUNT,
            "service VLANs",
        )?,
        handoff_vlans: free(
            &topology.handoff_vlans,
            handoff.collect(),
            CONNECTION_COUNT,
            "hand-off VLANs",
        )?,
    })
}

/// Returns a config with as many kinds of trunk as the switch has ports for, and with a private and
/// a public connection.
pub fn created(topology: &Topology, with_ipv6: bool) -> ClusterConfig {
    let mut config = ClusterConfig::new(topology.clone(), []);
    let switch = &topology.devices[0];
    let ports: Vec<_> = switch.ports.iter().map(|port| &port.name).collect();
    let kinds = [
        ports.first().map(|port| json!({"single": port})),
        ports.get(1).map(|port| json!({"partner": port})),
        ports.get(2..4).map(|members| json!({"lag": members})),
    ];
    let trunks = kinds
        .into_iter()
        .flatten()
        .zip(topology.service_vlans.iter());
    for (number, (ports, vlan)) in (1..).zip(trunks) {
        let trunk = json!({"accessDevice": switch.name, "ports": ports, "serviceVlan": vlan, "capacityMbps": 100});
        config.trunks.insert(
            from_json(json!(format!("certify{number}"))),
            from_json(trunk),
        );
    }
    let handoffs: Vec<_> = topology.handoff_vlans.iter().collect();
    let peer_asn = if topology.asn.get() == 64_999 {
        64_998
    } else {
        64_999
    };
    let ipv6 = json!({"subnet": "2001:2::/126", "cloudIp": "2001:2::1", "peerIp": "2001:2::2"});
    config.connections = from_json(json!({
        "certifyprivate": {
            "trunk": "certify1", "vlan": 10, "handoffVlan": handoffs.first(),
            "peering": {
                "addresses": {"subnet": "198.18.0.0/30", "cloudIp": "198.18.0.1", "peerIp": "198.18.0.2"},
                "peerAsn": peer_asn, "key": KEY,
            },
            "reach": {"private": {"staticRoutes": ["198.18.1.0/24"]}},
            "ipv6": with_ipv6.then_some(ipv6),
        },
        "certifypublic": {
            "trunk": "certify1", "vlan": 20, "handoffVlan": handoffs.last(),
            "peering": {
                "addresses": {"subnet": "198.18.0.4/31", "cloudIp": "198.18.0.4", "peerIp": "198.18.0.5"},
                "peerAsn": peer_asn,
            },
            "reach": public(&["198.18.2.0/24"]),
        },
    }));
    let networks = json!({"prefixes": ["198.19.1.0/24"], "ipv6Prefixes": ["2001:2:0:1::/64"]});
    config.attachments = from_json(json!({"certifyprivate": networks}));
    config
}

/// Returns the config after a change of capacity and of prefixes, a suspension and a drain.
pub fn changed(mut config: ClusterConfig) -> ClusterConfig {
    for trunk in config.trunks.values_mut() {
        trunk.capacity_mbps = 1000;
    }
    if let Some(last) = config.trunks.values_mut().next_back() {
        last.suspended = true;
    }
    if let Some(connection) = config.connections.values_mut().next_back() {
        connection.reach = from_json(public(&["198.18.3.0/24", "198.18.4.0/24"]));
        connection.shutdown = true;
    }
    for attachment in config.attachments.values_mut() {
        attachment.prefixes = from_json(json!(["198.19.2.0/24"]));
    }
    let all_devices = DrainConfig {
        devices: BTreeSet::new(),
    };
    config
        .drains
        .insert(from_json(json!("certifydrain")), all_devices);
    config
}

fn public(accepted: &[&str]) -> serde_json::Value {
    json!({"public": {"services": ["CLOUD_SERVICE_S3"], "accepted": accepted,
                      "natAddresses": ["198.18.0.9"], "subnetAllotted": true}})
}

fn from_json<T: serde::de::DeserializeOwned>(value: serde_json::Value) -> T {
    serde_json::from_value(value).expect("the sample has the form of a config")
}
