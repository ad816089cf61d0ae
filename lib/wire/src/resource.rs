//! The fields, requests and paths that all kinds of resource share.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::{Time, resource::Kind};

use crate::{Int64, message::messages};

messages! {
    Header {
        #[schemars(extend("readOnly" = true))]
        id: String,
        /// Only `:move` changes it.
        folder_id: String,
        /// Empty, or a letter and then up to 62 letters, digits, `-` and `_`. Unique in the folder.
        name: String,
        /// Up to 256 characters.
        description: String,
        /// Up to 64.
        labels: BTreeMap<String, String>,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
        /// CREATING, UPDATING, DELETING or ACTIVE. Networks and subnets leave out ACTIVE. It says nothing of link health.
        #[schemars(extend("readOnly" = true))]
        status: String,
        /// Only in a Create or an Update, by the installation's support.
        pinned: Option<Pinned>,
    }

    /// What a resource has already, in place of what it would be given. Each value must be Free, and in its pool.
    Pinned {
        /// An RFC 3339 time, or a date.
        created_at: String,
        /// For a trunk: since when it is billed. Usage is metered from now on.
        activated_at: String,
        /// Goes with a trunk's ports, and with a connection's hand-off VLAN.
        cluster_id: String,
        /// For a trunk.
        access_device_name: String,
        /// For a trunk. In an Update they replace its joint.
        port_names: Vec<String>,
        /// For a trunk's Update: makes a LAG of a single port.
        lag: bool,
        /// For a trunk, with its ports.
        service_vlan_id: Option<Int64>,
        /// For a connection. A public one's `peeringSubnet` may then be a /31 of the cloud's.
        handoff_vlan_id: Option<Int64>,
        /// For a public connection, as many as `ipv4NatAddressCount`.
        nat_addresses: Vec<String>,
    }

    MoveRequest {
        /// A folder of the same organization.
        destination_folder_id: String,
    }

    Empty {}
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Update{T}Request")]
pub struct Update<T> {
    /// The fields to change, such as `name,ipv4Peering.peerBgpMd5Key`. Without it, those that are present.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub update_mask: String,
    #[serde(flatten)]
    pub resource: T,
}

/// The path under which the API serves the resources of a kind.
pub fn collection(kind: Kind) -> &'static str {
    match kind {
        Kind::Trunk => "/cic/v1/trunkConnections",
        Kind::PrivateConnection => "/cic/v1/privateConnections",
        Kind::PublicConnection => "/cic/v1/publicConnections",
        Kind::RoutingInstance => "/cloudrouter/v1/routingInstances",
        Kind::Network => "/vpc/v1/networks",
        Kind::Subnet => "/vpc/v1/subnets",
        Kind::Ticket => "/cic/v1/trunkConnectionTickets",
        Kind::Maintenance => "/inventory/v1/maintenances",
    }
}

/// The field that names a resource in a request, and in an operation's `metadata`.
pub fn id_field(kind: Kind) -> &'static str {
    match kind {
        Kind::Trunk => "trunkConnectionId",
        Kind::PrivateConnection => "privateConnectionId",
        Kind::PublicConnection => "publicConnectionId",
        Kind::RoutingInstance => "routingInstanceId",
        Kind::Network => "networkId",
        Kind::Subnet => "subnetId",
        Kind::Ticket => "ticketId",
        Kind::Maintenance => "maintenanceId",
    }
}

/// The package and the name of a kind's message in Protocol Buffers, which make up its `@type`.
pub fn protobuf_name(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Trunk => ("yandex.cloud.cic.v1", "TrunkConnection"),
        Kind::PrivateConnection => ("yandex.cloud.cic.v1", "PrivateConnection"),
        Kind::PublicConnection => ("yandex.cloud.cic.v1", "PublicConnection"),
        Kind::RoutingInstance => ("yandex.cloud.cloudrouter.v1", "RoutingInstance"),
        Kind::Network => ("yandex.cloud.vpc.v1", "Network"),
        Kind::Subnet => ("yandex.cloud.vpc.v1", "Subnet"),
        Kind::Ticket => ("yandex.cloud.cic.v1", "TrunkConnectionTicket"),
        Kind::Maintenance => ("trunkline.v1", "Maintenance"),
    }
}
