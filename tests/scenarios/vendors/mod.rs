//! Tests the vendor drivers with real Annet and real SSH, against scripted devices. No vendor's own
//! operating system takes part.

mod certify;
mod customers;
mod dialogue;
mod first_release;
mod hand_built;
mod inventory;
mod judges;
mod live;
mod offline;
mod ordered;
mod over_ssh;
mod reaching;
mod real_network;
mod safe_defaults;
mod scripted_device;
mod simulated;
mod texts;

use std::{fmt::Debug, str::FromStr};

use serde_json::{Value, json};
use trunkline_domain::{
    config::{ClusterConfig, ConnectionConfig},
    inventory::{Device, Inventory},
    marker::{Epoch, Fence},
    peering::BgpKey,
    telemetry::Watched,
};

/// A BGP key with every character that the API allows and that means something to some shell or
/// parser.
const KEY: &str = "$9$s3cret!#;{}[]|'%<>&*/*~`";

#[derive(Clone, Copy)]
pub struct Vendor {
    name: &'static str,
    model: &'static str,
    pub uplink: &'static str,
    /// The prefix of the names of a switch's ports, or of an edge's downlink.
    pub port: &'static str,
    is_edge: bool,
}

pub const ARISTA: Vendor = Vendor {
    name: "arista",
    model: "Arista DCS-7280SR",
    uplink: "Port-Channel1",
    port: "Ethernet",
    is_edge: false,
};
pub const HUAWEI: Vendor = Vendor {
    name: "huawei",
    model: "Huawei CE6870",
    uplink: "Eth-Trunk1",
    port: "10GE1/0/",
    is_edge: false,
};
pub const CISCO: Vendor = Vendor {
    name: "cisco",
    model: "Cisco ASR 9001",
    uplink: "Bundle-Ether1",
    port: "TenGigE0/0/0/",
    is_edge: true,
};
pub const JUNIPER: Vendor = Vendor {
    name: "juniper",
    model: "Juniper MX204",
    uplink: "ae1",
    port: "et-0/0/",
    is_edge: true,
};
pub const JUNIPER_SWITCH: Vendor = Vendor {
    name: "juniper-switch",
    model: "Juniper QFX5120",
    uplink: "ae1",
    port: "xe-0/0/",
    is_edge: false,
};
const LINUX_SWITCH: Vendor = Vendor {
    name: "linux-switch",
    model: "linux",
    uplink: "up0",
    port: "port",
    is_edge: false,
};
const LINUX_EDGE: Vendor = Vendor {
    name: "linux-edge",
    port: "down",
    is_edge: true,
    ..LINUX_SWITCH
};

/// Turns each named function into five tests, one for each vendor's dialect.
macro_rules! for_each_vendor {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            $crate::vendors::for_each_vendor!(@ $test: arista ARISTA, cisco CISCO, huawei HUAWEI, juniper JUNIPER,
                juniper_switch JUNIPER_SWITCH);
        })+
    };
    (@ $test:ident: $($name:ident $vendor:ident),+) => {
        $(#[tokio::test]
        async fn $name() {
            super::$test($crate::vendors::$vendor).await;
        })+
    };
}
use for_each_vendor;

fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// Returns a link for the sensors to read, which was created just now.
pub fn watched_link(service_vlan: u16, place: Value) -> Watched {
    from_json(
        json!({"id": format!("link{service_vlan}"), "folderId": "folder", "trunkId": "trunk",
                "createdAt": trunkline_domain::now(), "lineMbps": 10_000, "serviceVlan": service_vlan, "place": place}),
    )
}

fn fence(epoch: Epoch) -> Fence {
    Fence {
        installation: parse("ours"),
        epoch,
        adopt: Vec::new(),
    }
}

/// Returns the tests' inventory, in which Amsterdam's two simulated devices are of these vendors.
pub fn inventory(switch: Vendor, edge: Vendor) -> Value {
    let mut inventory = trunkline_tests::test_inventory();
    inventory["points_of_presence"][0]["clusters"][0]["devices"] = json!([
        {"name": "ams-edge-1", "role": "edge", "model": edge.model, "connect": "sim", "uplink": edge.uplink},
        {"name": "ams-access-1", "role": "access", "model": switch.model, "connect": "sim", "uplink": switch.uplink,
         "edge": {"device": "ams-edge-1", "interface": format!("{}1", edge.port)},
         "ports": [{"name": format!("{}[1-4]", switch.port), "transceiver": "10GBASE-LR"}]},
    ]);
    inventory["partners"][0]["joints"][0]["port"] = format!("{}4", switch.port).into();
    inventory
}

impl Vendor {
    /// Returns the vendors of a switch and an edge, in that order. This vendor is one of the two.
    fn cluster(self) -> (Self, Self) {
        if self.is_edge {
            (HUAWEI, self)
        } else {
            (self, JUNIPER)
        }
    }

    fn empty(self) -> ClusterConfig {
        let (switch, edge) = self.cluster();
        let inventory: Inventory = from_json(inventory(switch, edge));
        ClusterConfig::new(inventory.topology(inventory.clusters().next().unwrap()), [])
    }

    pub fn device(self) -> Device {
        self.empty()
            .topology
            .devices
            .remove(usize::from(!self.is_edge))
    }

    /// Returns a config with every kind of trunk and connection.
    fn full(self) -> ClusterConfig {
        let mut config = self.empty();
        self.put_trunk(&mut config, 100, "single", &[1]);
        self.put_trunk(&mut config, 101, "lag", &[2, 3]);
        [102, 103, 999]
            .into_iter()
            .for_each(|vlan| self.put_trunk(&mut config, vlan, "partner", &[4]));
        config.connections = from_json(json!({
            "private": {
                "trunk": "t100", "vlan": 42, "handoffVlan": 1000,
                "peering": {"addresses": {"subnet": "10.9.0.0/30", "cloudIp": "10.9.0.1", "peerIp": "10.9.0.2"},
                            "peerAsn": 4_294_967_294_u32, "key": KEY},
                "reach": {"private": {"staticRoutes": ["10.128.0.0/24", "172.16.0.0/16"]}},
            },
            "public": {
                "trunk": "t101", "vlan": 43, "handoffVlan": 3999,
                "peering": {"addresses": {"subnet": "198.51.100.0/31", "cloudIp": "198.51.100.0",
                                          "peerIp": "198.51.100.1"},
                            "peerAsn": 65001},
                "reach": {"public": {"services": ["CLOUD_SERVICE_S3"], "accepted": ["198.18.0.0/24", "198.18.1.0/24"],
                                     "natAddresses": ["198.51.100.129"], "subnetAllotted": true}},
            },
        }));
        config.attachments = from_json(json!({"private": {"prefixes": ["10.128.0.0/24"]}}));
        config
    }

    fn put_trunk(self, config: &mut ClusterConfig, vlan: u16, kind: &str, ports: &[u8]) {
        let names: Vec<_> = ports
            .iter()
            .map(|port| format!("{}{port}", self.cluster().0.port))
            .collect();
        let ports = json!({kind: if kind == "lag" { json!(names) } else { json!(names[0]) }});
        let trunk = json!({"accessDevice": "ams-access-1", "ports": ports, "serviceVlan": vlan, "capacityMbps": 50});
        config
            .trunks
            .insert(parse(&format!("t{vlan}")), from_json(trunk));
    }
}

fn connection<'a>(config: &'a mut ClusterConfig, id: &str) -> &'a mut ConnectionConfig<BgpKey> {
    config.connections.get_mut(&parse(id)).unwrap()
}

/// Compares the text with a file in `snapshots`. `UPDATE_SNAPSHOTS=1` rewrites the file, which must
/// then be reviewed.
#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let path = scripted_device::vendors_dir().join("snapshots").join(name);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == text,
        "{name} differs from what is made now:\n{text}"
    );
}
