//! A tenant's router, on the far side of an access port.

use trunkline_domain::net::Prefix;

use super::{CLOUD_ASN, Node, Session, node::prefixes};

/// How a customer's frames reach the access switch. Customers with different tags may share a
/// joint.
#[derive(Clone, Debug)]
pub enum Joint {
    Port(String),
    Lag(Vec<String>),
    Partner { port: String, service_vlan: u16 },
}

#[derive(Clone, Debug)]
pub struct CustomerPlan {
    pub joint: Joint,
    pub vlan: u16,
    /// The customer's address with the length of the peering subnet, as in `10.9.0.2/30`.
    pub peer_ip: String,
    pub cloud_ip: String,
    pub asn: u32,
    pub key: Option<String>,
    /// The customer announces this prefix, and pings from its first host address.
    pub prefix: String,
}

pub struct Customer {
    pub node: Node,
    pub plan: CustomerPlan,
}

impl CustomerPlan {
    /// Returns the default plan: 10.9.0.2/30 peers with 10.9.0.1 as AS 65001, with no key, and
    /// announces 192.168.1.0/24.
    pub fn new(joint: Joint, vlan: u16) -> Self {
        let [peer_ip, cloud_ip, prefix] =
            ["10.9.0.2/30", "10.9.0.1", "192.168.1.0/24"].map(str::to_owned);
        Self {
            joint,
            vlan,
            peer_ip,
            cloud_ip,
            asn: 65001,
            key: None,
            prefix,
        }
    }

    /// The address that the customer pings from.
    pub fn host(&self) -> String {
        self.prefix
            .parse::<Prefix>()
            .unwrap()
            .net()
            .hosts()
            .next()
            .unwrap()
            .to_string()
    }
}

impl Customer {
    pub(super) async fn start(node: Node, plan: CustomerPlan) -> Self {
        let name = &node.name;
        node.guest
            .expect(&format!(
                "add_node {name}\nstart_frr {name} zebra bgpd bfdd"
            ))
            .await;
        let customer = Self { node, plan };
        customer.plug_in().await;
        customer
    }

    /// Rewires and reconfigures the router, as a tenant does after changing its connection.
    pub async fn change(&mut self, edit: impl FnOnce(&mut CustomerPlan)) {
        self.node
            .configure(&format!("no router bgp {}", self.plan.asn))
            .await;
        self.node
            .run(&format!(
                "ip link del dev wan\nip address del {}/32 dev lo",
                self.plan.host()
            ))
            .await;
        edit(&mut self.plan);
        self.plug_in().await;
    }

    /// Announces more prefixes. No host answers in them.
    pub async fn announce(&self, prefixes: &[&str]) {
        let networks: String = prefixes
            .iter()
            .map(|prefix| format!("network {prefix}\n"))
            .collect();
        self.node
            .configure(&format!(
                "router bgp {}\naddress-family ipv4 unicast\n{networks}",
                self.plan.asn
            ))
            .await;
    }

    /// Whether one ping from the customer's own prefix is answered within a second.
    pub async fn pings(&self, address: &str) -> bool {
        self.node
            .pings(&format!("-I {} {address}", self.plan.host()))
            .await
    }

    pub async fn reaches(&self, address: &str) {
        self.node
            .reaches(&format!("-I {} {address}", self.plan.host()))
            .await;
    }

    pub async fn session(&self) -> Session {
        Session::read(&self.node, &self.plan.cloud_ip).await
    }

    /// Waits until BGP and BFD are up, and have settled.
    pub async fn established(&self) -> Session {
        Session::established(&self.node, &self.plan.cloud_ip).await
    }

    /// Returns the prefixes that the cloud announces to the customer, sorted as text.
    pub async fn learned(&self) -> Vec<String> {
        prefixes(
            &self
                .node
                .show(&format!(
                    "bgp ipv4 unicast neighbors {} routes",
                    self.plan.cloud_ip
                ))
                .await,
        )
    }

    async fn plug_in(&self) {
        let CustomerPlan {
            joint,
            vlan,
            peer_ip,
            cloud_ip,
            asn,
            key,
            prefix,
        } = &self.plan;
        let name = &self.node.name;
        let host = self.plan.host();
        let (parent, make_parent) = joint.in_panel();
        let script = format!(
            "on panel test -e /sys/class/net/{parent} || ip -n panel -batch - <<END\n{make_parent}\nEND
            ip -n panel link add link {parent} name wan mtu 8910 netns {name} type vlan id {vlan}
            ip -n {name} -batch - <<END
                address add {host}/32 dev lo
                address add {peer_ip} dev wan
                link set dev wan up\nEND
            teach_address {name} {peer_ip} wan"
        );
        self.node.guest.expect(&script).await;

        let password = key
            .as_ref()
            .map(|key| format!("neighbor {cloud_ip} password {key}"))
            .unwrap_or_default();
        let lines = format!(
            "router bgp {asn}
             bgp router-id {host}
             no bgp ebgp-requires-policy
             no bgp network import-check
             neighbor {cloud_ip} remote-as {CLOUD_ASN}
             {password}
             neighbor {cloud_ip} bfd
             neighbor {cloud_ip} timers connect 1
             address-family ipv4 unicast
              network {prefix}"
        );
        self.node.configure(&lines).await;
    }
}

impl Joint {
    /// Returns the name of the patch panel's link that carries the customer's tag, and the `ip`
    /// commands that create that link.
    fn in_panel(&self) -> (String, String) {
        match self {
            Self::Port(port) => (port.clone(), String::new()),
            Self::Lag(ports) => {
                let bond = format!("lag-{}", ports[0]);
                let add = format!(
                    "link add name {bond} mtu 9000 type bond mode 802.3ad miimon 100 lacp_rate fast\n"
                );
                let join =
                    |port| format!("link set dev {port} down\nlink set dev {port} master {bond}\n");
                let commands = add
                    + &ports.iter().map(join).collect::<String>()
                    + &format!("link set dev {bond} up");
                (bond, commands)
            }
            Self::Partner { port, service_vlan } => {
                let link = format!("{port}.{service_vlan}");
                let commands = format!(
                    "link add link {port} name {link} up type vlan protocol 802.1ad id {service_vlan}"
                );
                (link, commands)
            }
        }
    }
}
