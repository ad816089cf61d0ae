//! The messages for the registry of the cloud's networks and subnets.

use serde_json::json;

use crate::{message::messages, query::lists, resource::Header};

messages! {
    #[schemars(example = json!({"folderId": "fld0123456789abcdefg", "name": "production"}))]
    Network {
        #[serde(flatten)]
        header: Header,
        /// The cloud's own id for it, which the gateway finds in the hand-off. It is unique in the installation.
        external_id: String,
    }

    #[schemars(example = json!({
        "folderId": "fld0123456789abcdefg", "networkId": "net0123456789abcdefg", "zoneId": "zone-a", "v4CidrBlocks": ["10.128.0.0/24"],
    }))]
    Subnet {
        #[serde(flatten)]
        header: Header,
        network_id: String,
        zone_id: String,
        /// They overlap no others in the network.
        v4_cidr_blocks: Vec<String>,
        /// Always empty, since Trunkline has no route tables.
        route_table_id: String,
    }

    #[schemars(example = json!({"v4CidrBlocks": ["10.128.1.0/24"]}))]
    CidrBlocks {
        v4_cidr_blocks: Vec<String>,
    }

    #[schemars(example = json!({"destinationZoneId": "zone-b"}))]
    RelocateSubnetRequest {
        destination_zone_id: String,
    }
}

lists! {
    NetworkList { networks: Network }
    SubnetList { subnets: Subnet }
}
