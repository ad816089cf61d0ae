//! The messages that help a tenant to bring a link up, to test it, and to find out why it is down.

use serde_json::json;
use trunkline_domain::{
    Time, customer_config::Platform, diagnosis::Layer, evidence::FailoverOutcome,
    looking_glass::LookingGlass,
};

use crate::{Int64, message::messages};

messages! {
    /// Lets the site run a cross-connect to a trunk's ports.
    LetterOfAuthorization {
        trunk_connection_id: String,
        issued_at: Option<Time>,
        valid_until: Option<Time>,
        issued_by: String,
        /// The organization's `displayName`, or else its name.
        issued_to: String,
        records: Option<crate::cic::Records>,
        site: String,
        address: String,
        cross_connects: Vec<CrossConnect>,
        /// All of it, to print.
        text: String,
    }

    CrossConnect {
        rack: String,
        panel: String,
        /// Such as `3`, or `5/6` on a panel that numbers its fibres.
        position: String,
        connector: String,
        fibre_type: String,
        transceiver: String,
        /// The switch's port.
        port_name: String,
    }

    CustomerConfigRequest {
        #[schemars(extend("enum" = Platform::ALL))]
        platform: String,
        /// The router's port, or its LAG.
        interface: String,
        /// A LAG's ports. Repeat it for each.
        members: Vec<String>,
        /// What the router is to announce. Repeat it for each. A public connection's are its own by default.
        prefixes: Vec<String>,
    }

    CustomerConfig {
        config: String,
        /// The text that stands for the BGP key, unless the caller is a secretViewer or there is no key.
        key_placeholder: String,
    }

    Routes {
        read_at: Option<Time>,
        #[serde(flatten)]
        seen: LookingGlass,
    }

    Diagnosis {
        /// HEALTHY, BROKEN, or UNKNOWN when a reading is missing.
        verdict: String,
        /// LIGHT, LINK, ARP, BGP or ROUTES: the first that is broken.
        broken_layer: Option<Layer>,
        summary: String,
        advice: String,
        read_at: Option<Time>,
    }

    #[schemars(example = json!({"minutes": "10"}))]
    FailoverTestRequest {
        /// From now until BGP is turned on again: 1 to 4320.
        minutes: Int64,
        /// Goes ahead although no other path is known to work.
        accept_outage: bool,
    }

    /// What a connection's latest failover test has shown.
    FailoverTestReport {
        /// When the edge had shut the connection's BGP.
        started_at: Option<Time>,
        /// Absent while the test runs.
        ended_at: Option<Time>,
        summary: String,
        /// MOVED, WAS_UNUSED, STAYED, NO_TRAFFIC, or UNKNOWN when readings are missing.
        outcome: Option<FailoverOutcome>,
        /// The time by which another path had the traffic. It is only as exact as monapp's interval.
        moved_at: Option<Time>,
        moved_to_connection_ids: Vec<String>,
        /// Whether another path was up with all the routes throughout. Absent if the readings do not tell.
        had_all_routes: Option<bool>,
        /// The tenant's prefixes that no other path reached, if the edges list them.
        missing_prefixes: Vec<String>,
    }
}
