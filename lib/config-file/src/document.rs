//! Defines the format of `config.yaml`. The doc comments here are published in its JSON Schema.
//!
//! Even a required value is an `Option`, so that reading can go on past a faulty one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    id::{DeviceName, InstallationId},
    label::Labels,
    net::Asn,
};

/// Defines structs whose fields are public, and are left out of the YAML at their default values.
macro_rules! sections {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        $(#[$doc])*
        pub struct $name {
            $(
                $(#[$field_doc])*
                #[serde(skip_serializing_if = "is_default")]
                pub $field: $type,
            )*
        }
    )*};
}

sections! {
    /// A network's customers. In YAML its last line is `...`, which shows that it was written to the end.
    #[schemars(title = "Trunkline config file")]
    Document {
        /// Any short name for this network. Each device's marker carries it, through every stage.
        #[schemars(required)]
        installation: Option<InstallationId>,
        /// The agent's inventory file, from this file's folder. `inventory.yaml` by default.
        inventory: Option<String>,
        /// Written by `trunkline export`. It tells `apply` what has changed in the API since, so keep it as it is.
        exported_at: Option<String>,
        /// Likewise: the operations that were unfinished at that time.
        #[serde(default)]
        exported_during: Vec<String>,
        /// By `ORGANIZATION/FOLDER`.
        #[schemars(required)]
        folders: Option<BTreeMap<String, Folder>>,
    }

    /// Each kind by name. A reference is such a name, or `FOLDER/NAME` in the same organization.
    Folder {
        #[serde(default)]
        trunks: BTreeMap<String, Trunk>,
        /// The private ones.
        #[serde(default)]
        connections: BTreeMap<String, Connection>,
        #[serde(default)]
        public_connections: BTreeMap<String, PublicConnection>,
        /// One that a routing instance names needs no entry.
        #[serde(default)]
        networks: BTreeMap<String, Network>,
        #[serde(default)]
        routing_instances: BTreeMap<String, RoutingInstance>,
    }

    About {
        #[serde(default)]
        description: String,
        #[serde(default)]
        labels: Labels,
        /// Such as 2021-03-31, or an RFC 3339 time.
        created_at: Option<String>,
    }

    Network {
        /// The cloud's own id for it, which the gateway finds in the hand-off.
        #[serde(default)]
        external_id: String,
        #[serde(flatten)]
        about: About,
    }

    Trunk {
        /// The access switch, or the edge whose own port it has.
        #[schemars(required)]
        device: Option<DeviceName>,
        /// One port, the ports of a LAG, or a partner's joint.
        #[schemars(required)]
        ports: Option<Vec<String>>,
        /// Makes a LAG of a single port.
        #[serde(default)]
        lag: bool,
        #[schemars(required)]
        service_vlan: Option<i64>,
        /// Such as 500M or 10G.
        #[schemars(required)]
        capacity: Option<String>,
        /// An organization's trunks that have the same one must share no switch and no edge.
        diversity_group: Option<String>,
        /// The operator's own reference.
        #[serde(default)]
        circuit_id: String,
        /// The site's reference.
        #[serde(default)]
        cross_connect_id: String,
        #[serde(default)]
        contacts: Vec<String>,
        /// Since when it is billed.
        activated_at: Option<String>,
        #[serde(default)]
        deletion_protection: bool,
        #[serde(flatten)]
        about: About,
    }

    Connection {
        #[schemars(required)]
        trunk: Option<String>,
        /// The customer's own tag. It is required, unless the connection is `untagged`.
        vlan: Option<i64>,
        #[serde(default)]
        untagged: bool,
        /// Policed in both directions.
        bandwidth_limit_mbps: Option<i64>,
        /// Towards the cloud's gateway.
        #[schemars(required)]
        handoff_vlan: Option<i64>,
        /// The peering's /30 or /31, or on a private connection a /29.
        #[schemars(required)]
        subnet: Option<String>,
        #[schemars(required)]
        cloud_ip: Option<String>,
        #[schemars(required)]
        peer_ip: Option<String>,
        /// It is required, unless BGP is disabled.
        peer_asn: Option<Asn>,
        /// There is no BGP session, and both ends use static routes.
        #[serde(default)]
        bgp_disabled: bool,
        /// A second peering, for a private connection: a /126, /127 or /64.
        ipv6_subnet: Option<String>,
        ipv6_cloud_ip: Option<String>,
        ipv6_peer_ip: Option<String>,
        /// The BGP key itself. For `trunkline apply`, "*** hidden ***" keeps the one that the API has.
        key: Option<String>,
        /// The environment variable that holds the key.
        key_env: Option<String>,
        /// The file that holds the key, from this file's folder.
        key_file: Option<String>,
        #[serde(default)]
        static_routes: Vec<String>,
        /// 1500 to 8910. Left out, it is 8910 on a private connection and 1500 on a public one.
        mtu: Option<i64>,
        /// Both ends are asked to use the connection only while no other path is up.
        #[serde(default)]
        standby: bool,
        /// Withdraws the routes to the customer while its router does not answer BFD.
        #[serde(default)]
        track_static_routes: bool,
        /// How many prefixes the customer may announce in each address family. Left out, it is 500.
        prefix_limit: Option<i64>,
        #[serde(default)]
        bfd_disabled: bool,
        /// 100 to 10000. Left out, it is 300.
        bfd_interval_ms: Option<i64>,
        /// 2 to 50. Left out, it is 3.
        bfd_multiplier: Option<i64>,
        /// Accepts BGP only with a TTL of 255 (GTSM).
        #[serde(default)]
        ttl_security: bool,
        /// The ASN that the cloud shows on this peering, in place of its own.
        local_asn: Option<Asn>,
        #[serde(flatten)]
        about: About,
    }

    PublicConnection {
        #[serde(flatten)]
        link: Connection,
        /// Such as s3.
        #[schemars(required)]
        services: Option<Vec<String>>,
        /// All that the customer may announce.
        #[serde(default)]
        peer_prefixes: Vec<String>,
        /// The cloud's addresses that are routed to the customer.
        #[serde(default)]
        nat_addresses: Vec<String>,
    }

    RoutingInstance {
        /// Private ones.
        #[serde(default)]
        connections: Vec<String>,
        /// For each network, the prefixes to announce in each zone.
        #[serde(default)]
        networks: BTreeMap<String, BTreeMap<String, Vec<String>>>,
        #[serde(default)]
        deletion_protection: bool,
        #[serde(flatten)]
        about: About,
    }
}

impl Document {
    /// The text ends with a line of `...`, which shows a reader that it is complete.
    pub fn to_yaml(&self) -> Result<String, serde_saphyr::SerializeError> {
        // A block scalar would not preserve every description exactly.
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        Ok(serde_saphyr::to_string_with_options(self, options)? + "...\n")
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
