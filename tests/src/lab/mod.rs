//! Real Linux routers with FRR, for tests that need packets to flow.
//!
//! ```text
//! customers ── panel ══ port1…6 ══ access ── edge ── gateway ── cloud hosts
//!                 ╚════ far1…2 ══ far-access ── far-edge ──┘   (if the test asks for it)
//! ```
//!
//! Trunkline manages the access switch and the edge, over SSH. The test plays everyone else.
//! Whatever goes wrong here panics, which fails the test.

mod blank_router;
mod cloud_host;
mod customer;
mod gateway;
mod guest;
mod node;
mod session;

use std::{
    ops::RangeInclusive,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

pub use crate::eventually;
pub use blank_router::{BlankRouter, Pinging};
pub use cloud_host::CloudHost;
pub use customer::{Customer, CustomerPlan, Joint};
use guest::Guest;
pub use node::Node;
use serde_json::{Value, json};
pub use session::Session;
use trunkline_domain::handoff::HANDOFFS;
use trunkline_wire::router::Handoff;

pub const CLOUD_ASN: u32 = 4_200_000_000;
/// The two PoPs have different pools, so a hand-off VLAN shows which edge it comes from.
const FAR_HANDOFFS: RangeInclusive<u16> = 2000..=2999;

/// A running lab. Its guest ends when the lab and all its nodes are dropped. Only one lab runs at a
/// time, and the next one waits.
pub struct Lab {
    pub access: Node,
    pub edge: Node,
    pub gateway: Node,
    /// The patch panel. It holds the customers' ends of the access ports, under the ports' own
    /// names.
    pub panel: Node,
    guest: Arc<Guest>,
    has_far_pop: bool,
    nodes_added: AtomicU32,
}

impl Lab {
    /// Boots a lab with one PoP. It needs root, and a network namespace in which only `lo` is up.
    pub async fn start() -> Self {
        let guest = Arc::new(Guest::boot().await);
        let [access, edge, gateway, panel] =
            ["access", "edge", "gateway", "panel"].map(|name| Node {
                guest: guest.clone(),
                name: name.to_owned(),
            });
        Self {
            access,
            edge,
            gateway,
            panel,
            guest,
            has_far_pop: false,
            nodes_added: AtomicU32::new(0),
        }
    }

    /// Boots a lab that also has the PoP `far`, with the devices `far-access` and `far-edge`, and
    /// the ports `far1` and `far2`.
    pub async fn with_two_pops() -> Self {
        let lab = Self::start().await;
        lab.guest
            .expect("add_pop far-access 192.0.2.13 far-edge 192.0.2.14 eth1 far1 far2")
            .await;
        Self {
            has_far_pop: true,
            ..lab
        }
    }

    /// Returns the lab's inventory file, as JSON. `port1` to `port5` are in the pool, and `port6`
    /// is the joint of the partner `carrier`.
    pub fn inventory(&self) -> String {
        let mut pops = vec![pop("lab", "Lab", 11, "port[1-6]", 1000..=1999)];
        pops.extend(
            self.has_far_pop
                .then(|| pop("far", "Far", 13, "far[1-2]", FAR_HANDOFFS)),
        );
        let inventory = json!({
            "asn": CLOUD_ASN,
            "zones": ["zone-a", "zone-b"],
            "points_of_presence": pops,
            "partners": [{"id": "carrier", "joints": [{"device": "lab-access", "port": "port6"}]}],
            "public_pools": {"peering": ["198.51.100.0/28"], "nat": ["198.51.100.16/28"]},
            "services": [{"type": "CLOUD_SERVICE_S3", "prefixes": ["203.0.113.0/24"]}],
        });
        format!("{inventory:#}")
    }

    pub fn ssh_key(&self) -> PathBuf {
        self.guest.path("id")
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.guest.path("known_hosts")
    }

    /// Plugs in a customer's router. The router keeps trying to peer, so it may be added before or
    /// after its connection is deployed.
    pub async fn customer(&self, plan: CustomerPlan) -> Customer {
        Customer::start(self.new_node("customer"), plan).await
    }

    /// Takes these ports out of the panel, and puts them in a router that has no config yet.
    pub async fn blank_router(&self, ports: &[&str]) -> BlankRouter {
        BlankRouter::start(self.new_node("router"), ports).await
    }

    /// Takes a port out of the panel, and puts it in a machine that runs nothing yet.
    pub async fn machine(&self, port: &str) -> Node {
        let node = self.new_node("machine");
        let name = &node.name;
        let script = format!("add_node {name}\nip -n panel link set dev {port} netns {name} up");
        self.guest.expect(&script).await;
        node
    }

    /// Gives the gateway a VRF and a peering for a hand-off VLAN, with one host behind it. Call it
    /// at most once for each VLAN.
    pub async fn cloud_host(&self, handoff_vlan: u16, address: &str) -> CloudHost {
        let handoff = gateway::plain_handoff(handoff_vlan, false);
        self.host_behind(&handoff, address).await
    }

    /// Does the same for a hand-off that the API has listed.
    pub async fn host_behind(&self, handoff: &Handoff, address: &str) -> CloudHost {
        let node = self.new_node("host");
        CloudHost::start(node, self.gateway.clone(), handoff, address).await
    }

    /// Gives each gateway its hand-off, and puts one host behind both, on `eth0` and `eth1`.
    pub async fn host_behind_both(&self, gateways: [(&Node, &Handoff); 2], address: &str) -> Node {
        let node = self.new_node("host");
        CloudHost::start_behind(&node, gateways, address).await;
        node
    }

    /// Cables another gateway to the edge's `up1`.
    pub async fn add_second_gateway(&self) -> Node {
        let node = self.new_node("gateway");
        let name = &node.name;
        let script = format!(
            "add_node {name}\nforward {name}\nstart_frr {name} zebra bgpd bfdd\ncable edge up1 {name} eth0"
        );
        self.guest.expect(&script).await;
        node
    }

    /// Cables a port of the edge to the panel.
    pub async fn add_edge_port(&self, port: &str) {
        self.guest
            .expect(&format!("cable panel {port} edge {port}"))
            .await;
    }

    /// Returns the prefixes that the edge passes to the gateway on a hand-off VLAN, sorted as text.
    pub async fn gateway_learned(&self, handoff_vlan: u16) -> Vec<String> {
        let what = format!(
            "bgp vrf vrf{handoff_vlan} ipv4 unicast neighbors {} routes",
            HANDOFFS[0].edge
        );
        node::prefixes(&self.gateway.show(&what).await)
    }

    /// Leaves a router as a power cut would. It keeps its disk and loses all of Trunkline's links.
    /// On the edge, FRR also loses its config.
    pub async fn cut_power(&self, router: &Node) {
        router
            .run(
                "ls /sys/class/net | sed -n 's/^tl-/link del dev &/p' | ip -force -batch - || true",
            )
            .await;
        router.run("rm -f /run/trunkline.*").await;
        if router.name == self.edge.name {
            self.restart_frr().await;
        }
    }

    /// Kills FRR on the edge, and starts it again with no config.
    pub async fn restart_frr(&self) {
        self.kill_frr().await;
        self.guest
            .expect("start_frr edge zebra bgpd bfdd staticd")
            .await;
    }

    /// Replaces FRR on the edge with version 10, which loads the config that the old version had.
    pub async fn upgrade_frr(&self) {
        self.edge
            .run("vtysh -c 'show running-config' | sed -n '/^frr version/,$p' >/etc/frr/frr.conf")
            .await;
        self.kill_frr().await;
        let start = "install_frr_10 edge\nstart_frr edge mgmtd zebra bgpd bfdd staticd";
        self.guest.expect(start).await;
        self.edge.run("vtysh --boot").await;
    }

    async fn kill_frr(&self) {
        let end_frr = "pids=$(cat /run/frr/*.pid); kill -9 $pids
            for pid in $pids; do while kill -0 $pid 2>/dev/null; do sleep 0.1; done; done";
        self.edge.run(end_frr).await;
    }

    fn new_node(&self, kind: &str) -> Node {
        let number = self.nodes_added.fetch_add(1, Ordering::Relaxed) + 1;
        Node {
            guest: self.guest.clone(),
            name: format!("{kind}{number}"),
        }
    }
}

/// Returns a PoP for the inventory. Its switch has the management address 192.0.2.`host`, and its
/// edge has the next address.
fn pop(id: &str, name: &str, host: u8, ports: &str, handoffs: RangeInclusive<u16>) -> Value {
    let [switch, edge] = [host, host + 1].map(|host| format!("ssh://root@192.0.2.{host}:22"));
    let devices = json!([
        {"name": format!("{id}-access"), "role": "access", "model": "linux", "connect": switch, "uplink": "up0",
         "edge": {"device": format!("{id}-edge"), "interface": "down0"},
         "ports": [{"name": ports, "transceiver": "10GBASE-LR"}]},
        {"name": format!("{id}-edge"), "role": "edge", "model": "linux", "connect": edge, "uplink": "up0"},
    ]);
    let handoffs = format!("{}-{}", handoffs.start(), handoffs.end());
    let cluster = json!({"id": format!("{id}-a"), "service_vlans": "100-199", "handoff_vlans": handoffs, "track_gateway": true, "devices": devices});
    json!({"id": id, "name": name, "clusters": [cluster]})
}
