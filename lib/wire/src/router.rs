//! The messages for routing instances, and for the hand-offs that the cloud's gateway serves.

use serde_json::json;
use trunkline_domain::paths::{FateKind, Resiliency};

use crate::{
    Int64,
    message::messages,
    query::{List, Paging, lists},
    resource::Header,
};

messages! {
    /// Which failures a routing instance's connections survive together.
    ResiliencyReport {
        /// With every path up.
        #[schemars(extend("enum" = Resiliency::ALL))]
        level: String,
        /// Counting only the paths that are known to be up.
        #[schemars(extend("enum" = Resiliency::ALL))]
        current_level: String,
        shared_fate: Vec<SharedFate>,
        /// What would raise the level. It is absent if nothing would.
        advice: String,
    }

    /// A part that several connections depend on, or a failure that would go unnoticed.
    SharedFate {
        #[schemars(extend("enum" = FateKind::ALL))]
        kind: String,
        /// Absent if the caller may not know it.
        name: String,
        connection_ids: Vec<String>,
    }

    /// Ties private connections to networks.
    #[schemars(example = json!({
        "folderId": "fld0123456789abcdefg", "name": "main",
        "vpcInfo": [{"vpcNetworkId": "net0123456789abcdefg", "azInfos": [{"manualInfo": {"azId": "zone-a", "prefixes": ["10.128.0.0/24"]}}]}],
        "cicPrivateConnectionInfo": [{"cicPrivateConnectionId": "prc0123456789abcdefg"}],
    }))]
    RoutingInstance {
        #[serde(flatten)]
        header: Header,
        deletion_protection: bool,
        vpc_info: Vec<VpcInfo>,
        cic_private_connection_info: Vec<ConnectionInfo>,
    }

    VpcInfo {
        vpc_network_id: String,
        /// The network's `externalId`. Only a hand-off shows it.
        #[schemars(extend("readOnly" = true))]
        external_id: String,
        az_infos: Vec<AzInfo>,
    }

    AzInfo {
        manual_info: Option<ZonePrefixes>,
    }

    ZonePrefixes {
        az_id: String,
        /// Announced to every connection of the routing instance; IPv6 ones to those that have `ipv6Peering`.
        prefixes: Vec<String>,
    }

    #[schemars(example = json!({"cicPrivateConnectionId": "prc0123456789abcdefg"}))]
    ConnectionInfo {
        cic_private_connection_id: String,
    }

    /// A routing instance that says which one it is.
    RoutingInstanceById {
        routing_instance_id: String,
        #[serde(flatten)]
        instance: RoutingInstance,
    }

    #[schemars(example = json!({
        "vpcNetworkId": "net0123456789abcdefg", "vpcAzInfoPrefixes": [{"azId": "zone-a", "prefixes": ["10.128.1.0/24"]}],
    }))]
    NetworkPrefixes {
        vpc_network_id: String,
        vpc_az_info_prefixes: Vec<ZonePrefixes>,
    }

    UpdateNetworksRequest {
        added_vpc_networks: Vec<NetworkPrefixes>,
        /// Their prefixes are replaced.
        updated_vpc_networks: Vec<NetworkPrefixes>,
        deleted_vpc_network_ids: Vec<String>,
        /// Refuses to delete a network that is not there.
        strict_remove: bool,
    }

    /// Where a connection's traffic meets one of the cloud's gateways. An edge with two uplinks has two for each
    /// connection.
    Handoff {
        connection_id: String,
        organization_id: String,
        cluster_id: String,
        edge_device_name: String,
        uplink: String,
        vlan_id: Option<Int64>,
        /// The size of the largest IP packet on it.
        mtu: Option<Int64>,
        /// It leads to the public services, not to networks.
        public: bool,
        /// It has IPv6 too, with a second iBGP session.
        ipv6: bool,
        /// The ASN of both ends of each iBGP session.
        asn: Option<Int64>,
        ipv4_link: Option<HandoffLink>,
        /// Present with `ipv6`.
        ipv6_link: Option<HandoffLink>,
        /// The edge routes to the gateway only while it answers BFD and announces the beacons.
        tracked: bool,
        /// A maintenance asks for any other path to be preferred.
        drained: bool,
        /// The services that a public connection reaches.
        service_types: Vec<String>,
        /// Their prefixes.
        service_prefixes: Vec<String>,
        /// The cloud's addresses that a public connection's tenant has for NAT.
        nat_addresses: Vec<String>,
        /// Absent, with `vpcInfo`, while a private connection is not attached.
        routing_instance_id: String,
        vpc_info: Vec<VpcInfo>,
        /// It rises with each change. The gateway acknowledges it.
        revision: Option<Int64>,
        /// The gateway has acknowledged this revision.
        acknowledged: bool,
        /// The gateway is to take this hand-off down. Only a reply to `after` has such entries.
        removed: bool,
    }

    HandoffQuery {
        /// The `cursor` of the last reply. The reply then has only what has changed or gone since.
        after: String,
        /// With `after`: how long to wait for a change if there is none, such as `30s`.
        timeout: String,
        #[serde(flatten)]
        paging: Paging,
    }

    HandoffList {
        handoffs: Vec<Handoff>,
        /// Absent on the last page, and with `after`.
        next_page_token: String,
        /// Send it as `after` to follow the changes. Of a list with several pages, keep the first page's.
        cursor: String,
    }

    #[schemars(example = json!({"revision": "17"}))]
    AcknowledgeRequest {
        /// That of the hand-off which the gateway has built or taken down.
        revision: Option<Int64>,
    }

    /// The addresses of a hand-off in one family.
    HandoffLink {
        subnet: String,
        edge_ip: String,
        gateway_ip: String,
        /// The prefix that the gateway announces to show that it is alive.
        beacon: String,
    }
}

lists! {
    RoutingInstanceList { routing_instances: RoutingInstance }
}

impl List for HandoffList {
    type Item = Handoff;

    fn new(handoffs: Vec<Handoff>, next_page_token: String) -> Self {
        Self {
            handoffs,
            next_page_token,
            cursor: String::new(),
        }
    }

    fn into_parts(self) -> (Vec<Handoff>, String) {
        (self.handoffs, self.next_page_token)
    }
}
