//! A host in a tenant's cloud network, behind a gateway.

use trunkline_wire::router::Handoff;

use super::{
    CLOUD_ASN, Node,
    gateway::{plain_handoff, vlan_of},
};

pub struct CloudHost {
    pub node: Node,
    gateway: Node,
    address: String,
    /// The host is in this hand-off's VRF.
    handoff_vlan: u16,
}

impl CloudHost {
    pub(super) async fn start(node: Node, gateway: Node, handoff: &Handoff, address: &str) -> Self {
        gateway.add_handoff(handoff).await;
        let handoff_vlan = vlan_of(handoff);
        let name = &node.name;
        let vrf = format!("vrf{handoff_vlan}");
        let script = format!(
            "add_node {name}
            ip -n gateway -batch - <<END
                link add name {name} mtu 9000 master {vrf} up type veth peer name eth0 mtu 9000 netns {name}
                address add 169.254.0.1/32 dev {name}
                route add {address}/32 dev {name} vrf {vrf}\nEND
            ip -n {name} -batch - <<END
                link set dev eth0 up
                address add {address}/32 dev eth0
                route add default via 169.254.0.1 dev eth0 onlink\nEND"
        );
        node.guest.expect(&script).await;
        Self {
            node,
            gateway,
            address: address.to_owned(),
            handoff_vlan,
        }
    }

    /// Starts a host with a link to each gateway. It learns the tenant's routes over BGP with BFD,
    /// as a cloud's own network would, and so stops using a gateway that dies.
    pub(super) async fn start_behind(node: &Node, gateways: [(&Node, &Handoff); 2], address: &str) {
        const HOST_ASN: u32 = 64_900;
        let name = &node.name;
        let start = format!(
            "add_node {name}\nstart_frr {name} zebra bgpd bfdd\nip -n {name} address add {address}/32 dev lo"
        );
        node.guest.expect(&start).await;
        for (index, (gateway, handoff)) in gateways.into_iter().enumerate() {
            gateway.add_handoff(handoff).await;
            let far = &gateway.name;
            let vrf = format!("vrf{}", vlan_of(handoff));
            let gateway_ip = format!("100.64.{index}.1");
            let host_ip = format!("100.64.{index}.2");
            let script = format!(
                "cable {name} eth{index} {far} cloud0
                ip -n {far} link set dev cloud0 master {vrf}
                teach_address {far} {gateway_ip}/30 cloud0
                teach_address {name} {host_ip}/30 eth{index}
                ip -n {far} route add {address}/32 via {host_ip} vrf {vrf}"
            );
            node.guest.expect(&script).await;
            let session = |router: String, peer: &str, asn: u32| {
                format!(
                    "router bgp {router}
                     no bgp ebgp-requires-policy
                     neighbor {peer} remote-as {asn}
                     neighbor {peer} bfd
                     neighbor {peer} timers connect 1
                     address-family ipv4 unicast
                      neighbor {peer} activate"
                )
            };
            let on_gateway = session(format!("{CLOUD_ASN} vrf {vrf}"), &host_ip, HOST_ASN);
            gateway.configure(&on_gateway).await;
            let on_host = session(HOST_ASN.to_string(), &gateway_ip, CLOUD_ASN);
            node.configure(&on_host).await;
        }
    }

    /// Gives the host an IPv6 address, and its first hand-off an IPv6 peering.
    pub async fn add_ipv6(&self, address: &str) {
        let name = &self.node.name;
        let vlan = self.handoff_vlan;
        let script = format!(
            "ip -n gateway -batch - <<END
                address add fe80::1/64 dev {name} nodad
                route add {address}/128 dev {name} table {vlan}\nEND
            ip -n {name} -batch - <<END
                address add {address}/128 dev eth0 nodad
                route add ::/0 via fe80::1 dev eth0\nEND"
        );
        self.node.guest.expect(&script).await;
        self.gateway.add_handoff(&plain_handoff(vlan, true)).await;
    }

    /// Connects the host to another hand-off, over IPv4. The gateway then chooses between the
    /// hand-offs as BGP does.
    pub async fn add_path(&self, handoff_vlan: u16) {
        let handoff = plain_handoff(handoff_vlan, false);
        self.gateway.add_handoff(&handoff).await;
        self.gateway
            .run(&format!(
                "ip route add {}/32 dev {} vrf vrf{handoff_vlan}",
                self.address, self.node.name
            ))
            .await;
        let router = format!("router bgp {CLOUD_ASN} vrf vrf{}", self.handoff_vlan);
        self.gateway
            .configure(&format!(
                "{router}\naddress-family ipv4 unicast\nimport vrf vrf{handoff_vlan}"
            ))
            .await;
    }

    /// Returns the hand-off VLANs over which the gateway sends the host's packets to exactly this
    /// IPv4 prefix.
    pub async fn paths_to(&self, prefix: &str) -> Vec<u16> {
        let links = self
            .gateway
            .links_towards(&format!("{prefix} vrf vrf{}", self.handoff_vlan))
            .await;
        links
            .iter()
            .map(|link| link.trim_start_matches("handoff").parse().unwrap())
            .collect()
    }
}
