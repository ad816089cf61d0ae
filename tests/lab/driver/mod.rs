//! Tests the Linux driver against real kernels and FRR, with no server. Booting the lab takes
//! seconds, so each test covers many cases in sequence.

mod certify;
mod changes;
mod faults;
mod hand_built;
mod one_link;
mod readings;
mod safe_defaults;
mod tracking;
mod traffic;

use std::{fmt::Debug, str::FromStr};

use serde_json::{Value, json};
use trunkline_device::{Access, Devices, Failure};
use trunkline_domain::{
    config::{AttachmentConfig, ClusterConfig, ConnectionConfig, Ports, TrunkKind},
    customer_config::{self, CustomerLink, KeyChoice, Platform, TenantSettings},
    inventory::Inventory,
    marker::{Fence, Version},
    net::Prefix,
    peering::BgpKey,
};
use trunkline_tests::lab::{
    BlankRouter, CLOUD_ASN, Customer, CustomerPlan, Joint, Lab, Session, eventually,
};

const CLOUD_HOST: &str = "10.128.0.10";
const CLOUD_PREFIX: &str = "10.128.0.0/24";

/// A lab, and the config that the test wants on it.
struct Testbed {
    devices: Devices,
    lab: Lab,
    config: ClusterConfig,
    fence: Fence,
    version: Version,
    initial_state: [String; 2],
}

impl Testbed {
    async fn start() -> Self {
        Self::on(Lab::start().await).await
    }

    /// Takes the lab's routers, and isolates their unused ports.
    async fn on(lab: Lab) -> Self {
        let config = empty_config(&lab);
        let devices = Devices::new(access(&lab)).unwrap();
        let fence = Fence {
            installation: parse("lab"),
            epoch: 1,
            adopt: Vec::new(),
        };
        devices
            .fence(&config.topology.devices, &fence)
            .await
            .unwrap();
        let isolating = devices.deploy(&config.topology.devices, &config, &fence, 0, false);
        isolating.await.unwrap();
        let initial_state = [lab.access.dump().await, lab.edge.dump().await];
        Self {
            devices,
            lab,
            config,
            fence,
            version: 0,
            initial_state,
        }
    }

    /// Adds a 1 Gbit/s trunk named after its service VLAN.
    fn add_trunk(&mut self, service_vlan: u16, ports: Value) {
        let switch = &self.config.topology.devices[0].name;
        let trunk = json!({"accessDevice": switch, "ports": ports, "serviceVlan": service_vlan, "capacityMbps": 1000});
        self.config.trunks.insert(
            parse(&service_vlan.to_string()),
            serde_json::from_value(trunk).unwrap(),
        );
    }

    /// Adds a private connection, named after its hand-off VLAN, that matches a customer.
    fn add_connection(&mut self, handoff_vlan: u16, trunk: u16, plan: &CustomerPlan) {
        let (peer_ip, length) = plan.peer_ip.split_once('/').unwrap();
        let subnet = Prefix::host(parse(peer_ip)).net();
        let subnet = std::iter::successors(Some(subnet), |net| net.supernet())
            .find(|net| net.prefix_len() == parse::<u8>(length));
        let addresses = json!({"subnet": subnet, "peerIp": peer_ip, "cloudIp": plan.cloud_ip});
        let connection = json!({
            "trunk": trunk.to_string(), "vlan": plan.vlan, "handoffVlan": handoff_vlan,
            "peering": {"addresses": addresses, "peerAsn": plan.asn, "key": plan.key},
            "reach": {"private": {"staticRoutes": []}},
        });
        self.config.connections.insert(
            parse(&handoff_vlan.to_string()),
            serde_json::from_value(connection).unwrap(),
        );
    }

    fn connection(&mut self, handoff_vlan: u16) -> &mut ConnectionConfig<BgpKey> {
        self.config
            .connections
            .get_mut(&parse(&handoff_vlan.to_string()))
            .unwrap()
    }

    fn attach(&mut self, handoff_vlan: u16, prefixes: &[&str]) {
        let prefixes = prefixes.iter().map(|prefix| parse(prefix)).collect();
        self.config.attachments.insert(
            parse(&handoff_vlan.to_string()),
            AttachmentConfig {
                prefixes,
                ..Default::default()
            },
        );
    }

    /// Deploys trunk 100 on port1 with connection 1000, and returns a customer that reaches the
    /// cloud host through them.
    async fn one_tenant(&mut self, key: &str) -> Customer {
        let plan = CustomerPlan {
            key: Some(key.to_owned()),
            ..CustomerPlan::new(Joint::Port("port1".into()), 42)
        };
        self.add_trunk(100, json!({"single": "port1"}));
        self.add_connection(1000, 100, &plan);
        self.attach(1000, &[CLOUD_PREFIX]);
        self.deploy().await;
        self.lab.cloud_host(1000, CLOUD_HOST).await;
        let customer = self.lab.customer(plan).await;
        customer.reaches(CLOUD_HOST).await;
        customer
    }

    /// Deploys the config, and returns the commands that all the devices ran.
    async fn try_deploy(&mut self, always_commit: bool) -> Result<String, Failure> {
        self.version += 1;
        let Self {
            devices,
            config,
            fence,
            version,
            ..
        } = self;
        let deployed = devices
            .deploy(
                &config.topology.devices,
                config,
                fence,
                *version,
                always_commit,
            )
            .await?;
        Ok(deployed.commands.into_values().collect())
    }

    async fn deploy(&mut self) -> String {
        self.try_deploy(false)
            .await
            .unwrap_or_else(|failure| panic!("{failure}"))
    }

    async fn remove_everything_without_trace(&mut self) {
        self.config = ClusterConfig::new(self.config.topology.clone(), []);
        self.deploy().await;
        for (node, before) in [&self.lab.access, &self.lab.edge]
            .into_iter()
            .zip(&self.initial_state)
        {
            assert_same(before, &node.dump().await);
        }
    }

    async fn gateway_learns(&self, handoff_vlan: u16, prefixes: &[&str]) {
        let what = format!("the gateway has exactly {prefixes:?} on VLAN {handoff_vlan}");
        eventually(&what, async || {
            self.lab.gateway_learned(handoff_vlan).await == prefixes
        })
        .await;
    }
}

fn empty_config(lab: &Lab) -> ClusterConfig {
    let inventory: Inventory = serde_json::from_str(&lab.inventory()).unwrap();
    ClusterConfig::new(inventory.topology(inventory.clusters().next().unwrap()), [])
}

fn access(lab: &Lab) -> Access {
    Access {
        ssh_key: Some(lab.ssh_key()),
        known_hosts: Some(lab.known_hosts()),
        ..Access::default()
    }
}

fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn trunk_kind(ports: &Ports) -> TrunkKind {
    match ports {
        Ports::Single(_) => TrunkKind::SinglePort,
        Ports::Lag(ports) => TrunkKind::Lag {
            members: ports.len() as u32,
        },
        Ports::Partner(_) => TrunkKind::Partner,
    }
}

/// Renders the tenant's config for a `BlankRouter`, whose ports have the same names as the
/// switch's.
fn customer_config(config: &ClusterConfig, handoff_vlan: u16) -> String {
    let connection = &config.connections[&parse(&handoff_vlan.to_string())];
    let ports = &config.trunks[&connection.trunk].ports;
    let peering = &connection.peering;
    let wishes = TenantSettings {
        interface: if let Ports::Single(port) = ports {
            Some(port.clone())
        } else {
            None
        },
        members: ports.own().to_vec(),
        prefixes: [parse(BlankRouter::LAN)].into(),
        ipv6_prefixes: [parse(BlankRouter::IPV6_LAN)].into(),
    };
    let link = CustomerLink {
        cloud_prefixes: Default::default(),
        options: Default::default(),
        trunk: trunk_kind(ports),
        vlan: connection.vlan,
        mtu: connection.packet_size(),
        ipv4: peering.addresses,
        ipv6: connection.ipv6,
        peer_asn: peering.peer_asn,
        cloud_asn: config.topology.asn,
        key: peering
            .key
            .as_ref()
            .map_or(KeyChoice::None, KeyChoice::Real),
        settings: wishes,
    };
    customer_config::render(Platform::Frr, &link)
}

async fn learns(customer: &Customer, prefixes: &[&str]) {
    eventually(
        &format!("the customer has exactly {prefixes:?}"),
        async || customer.learned().await == prefixes,
    )
    .await;
}

async fn assert_never_reset(customer: &Customer, before: &Session) {
    customer.session().await.assert_continues(before);
}

/// Asserts that two texts are equal. A failure shows only the lines that differ.
#[track_caller]
fn assert_same(before: &str, after: &str) {
    let only = |text: &str, other_text: &str| -> String {
        text.split_inclusive('\n')
            .filter(|line| !other_text.split_inclusive('\n').any(|other| other == *line))
            .collect()
    };
    assert!(
        before == after,
        "Lost:\n{}Left behind:\n{}",
        only(before, after),
        only(after, before)
    );
}
