//! The messages that report the health of a trunk or a connection. An absent value means unknown,
//! so zeroes and `false` are written out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    Time,
    telemetry::{BgpState, Light, Traffic},
};

use crate::message::messages;

messages! {
    Health {
        /// UP, DOWN, or UNKNOWN when there is no recent reading. A connection is DOWN while its trunk is.
        link_state: String,
        /// When the device was last read, however long ago.
        read_at: Option<Time>,
        lag_members: Option<u32>,
        lag_members_up: Option<u32>,
        light: Vec<Light>,
        /// Idle, Connect, Active, OpenSent, OpenConfirm or Established. `Active` means that there is no connection.
        bgp_state: Option<BgpState>,
        /// Why the session last went down, or has not come up.
        bgp_last_reason: String,
        bgp_established_at: Option<Time>,
        bfd_up: Option<bool>,
        prefixes_received: Option<u32>,
        /// The session is closed when more are received.
        prefix_limit: Option<u32>,
        prefixes_advertised: Option<u32>,
        ipv6_bgp_state: Option<BgpState>,
        ipv6_prefixes_received: Option<u32>,
        ipv6_prefixes_advertised: Option<u32>,
        /// Whether the edge's link to the cloud's gateway is up, and its BGP session with it in each address family.
        gateway_up: Option<bool>,
        /// Whether the gateway has acknowledged the connection's hand-offs as they are now. Absent while the
        /// installation has no gateway that acknowledges.
        handoff_built: Option<bool>,
        /// That it is drained; or, during a failover test, that nothing is known to carry the traffic.
        warning: String,
        /// The devices that deploys skip, and that lack a change to it. A tenant sees their PoPs instead.
        pending_devices: Vec<String>,
        /// The last 60 known rates, oldest first. A gap has no points.
        traffic: Vec<TrafficPoint>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrafficPoint {
    /// The end of the time that it is the mean of.
    pub time: Time,
    #[serde(flatten)]
    pub traffic: Traffic,
}
