//! The messages with which a partner sees its joints and sells on them.

use serde_json::json;
use trunkline_domain::{Time, offer::OfferStatus};

use crate::{
    Int64,
    message::messages,
    query::{Paging, lists},
};

messages! {
    /// A partner's offer of a trunk. It holds its capacity until it is answered or expires.
    #[schemars(example = json!({
        "partnerId": "example-carrier", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "organizationId": "org0123456789abcdefg",
    }))]
    TrunkOffer {
        #[schemars(extend("readOnly" = true))]
        id: String,
        partner_id: String,
        point_of_presence_id: String,
        #[schemars(transform = crate::enums::capacity)]
        capacity: String,
        /// The tenant tells its partner this id.
        organization_id: String,
        /// For the tenant to read.
        description: String,
        /// An RFC 3339 time within 90 days. The default is in 14 days.
        expires_at: String,
        #[schemars(extend("readOnly" = true, "enum" = OfferStatus::ALL))]
        status: String,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
        /// Present from its acceptance on. The offer stays PENDING until that trunk exists.
        #[schemars(extend("readOnly" = true))]
        trunk_connection_id: String,
    }

    #[schemars(example = json!({"folderId": "fld0123456789abcdefg", "name": "office"}))]
    AcceptOfferRequest {
        /// The folder of the new trunk.
        folder_id: String,
        /// The trunk's.
        name: String,
        diversity_group: String,
    }

    OfferListing {
        /// Only this partner's offers.
        partner_id: String,
        /// Only the offers to this organization.
        organization_id: String,
        #[serde(flatten)]
        paging: Paging,
    }

    /// A partner's port or LAG.
    PartnerJointUse {
        point_of_presence_id: String,
        device_name: String,
        port_names: Vec<String>,
        speed_mbps: Option<Int64>,
        /// What its trunks have.
        sold_mbps: Option<Int64>,
        /// What pending offers hold.
        offered_mbps: Option<Int64>,
        /// What may still be sold, with any oversubscription that the operator allows.
        free_mbps: Option<Int64>,
        trunks: Vec<PartnerTrunk>,
    }

    /// What a partner needs in order to carry a trunk.
    PartnerTrunk {
        trunk_connection_id: String,
        organization_id: String,
        capacity: String,
        /// The outer tag that the partner sends.
        service_vlan_id: Option<Int64>,
        service_key: String,
    }
}

lists! {
    TrunkOfferList { trunk_offers: TrunkOffer }
    PartnerJointList { joints: PartnerJointUse }
}
