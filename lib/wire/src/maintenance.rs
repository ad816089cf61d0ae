//! The messages for planned maintenance, the resources that it affects, and the notices that their
//! tenants see.

use serde_json::json;
use trunkline_domain::{Time, evidence::TrafficState, resource::OtherPath};

use crate::{message::messages, query::lists, resource::Header};

messages! {
    /// Its description is the notice that the affected tenants see. It is in no folder.
    #[schemars(example = json!({
        "description": "A line card is replaced.", "clusterId": "ams-1-a", "deviceNames": ["ams-edge-1"],
        "startsAt": "2099-01-01T01:00:00Z", "endsAt": "2099-01-01T03:00:00Z",
    }))]
    Maintenance {
        #[serde(flatten)]
        header: Header,
        cluster_id: String,
        /// Without them, the whole cluster.
        device_names: Vec<String>,
        /// An RFC 3339 time. The two times only inform: nothing is drained or restored by the clock.
        starts_at: String,
        ends_at: String,
        /// BGP graceful shutdown is on.
        drained: bool,
        /// The other maintenances that take a tenant's second path away at the same time.
        #[schemars(extend("readOnly" = true))]
        overlaps: Vec<Overlap>,
    }

    Overlap {
        maintenance_id: String,
        /// This maintenance's connections that would then have no path.
        connection_ids: Vec<String>,
    }

    DrainRequest {
        /// Goes ahead although a tenant's second path is down, drained or unread.
        accept_outage: bool,
    }

    Readiness {
        /// The devices are drained, and every connection through them is QUIET. It is always present.
        ready: Option<bool>,
        summary: String,
        /// Those that are not QUIET come first.
        connections: Vec<ConnectionReadiness>,
    }

    ConnectionReadiness {
        connection_id: String,
        /// QUIET, CARRYING or UNKNOWN.
        state: Option<TrafficState>,
        reason: String,
    }

    MaintenanceComparison {
        /// There is no difference. It is always present.
        clean: Option<bool>,
        /// When the first drain was ordered. The earlier readings are from then.
        baseline_at: Option<Time>,
        differences: Vec<LinkDifference>,
    }

    LinkDifference {
        /// A trunk or a connection.
        resource_id: String,
        /// Such as `IPv4 prefixes received`.
        what: String,
        before: String,
        now: String,
    }

    ImpactQuery {
        /// Repeat it for each. Without it, the whole cluster.
        device_names: Vec<String>,
    }

    Impact {
        /// Those with no other path come first.
        resources: Vec<Affected>,
    }

    Affected {
        id: String,
        kind: String,
        name: String,
        organization_id: String,
        folder_id: String,
        /// As `organization/folder`.
        folder_name: String,
        /// For a connection: NONE, DOWN or UP.
        other_path: Option<OtherPath>,
    }

    NoticeQuery {
        /// Without it, all that the caller may see.
        folder_id: String,
    }

    MaintenanceNotices {
        notices: Vec<MaintenanceNotice>,
    }

    MaintenanceNotice {
        id: String,
        text: String,
        point_of_presence_id: String,
        starts_at: Option<Time>,
        ends_at: Option<Time>,
        drained: bool,
        /// The caller's own.
        resources: Vec<Affected>,
    }
}

lists! {
    MaintenanceList { maintenances: Maintenance }
}
