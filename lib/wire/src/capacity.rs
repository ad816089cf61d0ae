//! The messages with which NetInfra plans for growth, and empties a device.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::Time;

use crate::message::messages;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CapacityReport {
    pub ports: Vec<PortCapacity>,
    pub uplinks: Vec<UplinkCapacity>,
}

/// The ports of one transceiver in one PoP, apart from partners' joints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortCapacity {
    pub point_of_presence_id: String,
    pub transceiver: String,
    pub total: u32,
    /// Those that are Free, and have neither a mark nor hand-built config.
    pub free: u32,
    /// Those that are held by trunks which were ordered in the last 90 days.
    pub taken_recently: u32,
    /// When the free ports run out at that pace. Absent if none was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_out_at: Option<Time>,
}

/// What is sold through a device's uplink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UplinkCapacity {
    pub point_of_presence_id: String,
    pub cluster_id: String,
    pub device_name: String,
    /// Each of two must carry all the traffic when the other is lost.
    pub uplinks: Vec<String>,
    /// The capacities of the trunks that pass through the device, added up.
    pub sold_mbps: u64,
    /// The inventory's `uplink_speed`. Absent if it gives none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed_mbps: Option<u32>,
}

messages! {
    EvacuateRequest {
        /// Each trunk only takes its new ports, and works on its old ones until its `:cutOver`.
        make_before_break: bool,
    }

    Evacuation {
        /// One for each trunk that passes through the device.
        moves: Vec<TrunkMove>,
    }

    TrunkMove {
        trunk_connection_id: String,
        name: String,
        folder_id: String,
        from_device_name: String,
        from_port_names: Vec<String>,
        to_device_name: String,
        to_port_names: Vec<String>,
        /// Absent in a plan.
        operation_id: String,
        /// Why the trunk stays where it is.
        error: String,
    }
}
