//! The messages for tickets. In a ticket a tenant asks for a trunk, and support approves or rejects
//! it.

use std::collections::BTreeMap;

use serde_json::json;
use trunkline_domain::Time;

use crate::{
    cic::{LagDirectJoint, PartnerJointInfo, SinglePortDirectJoint},
    message::messages,
    query::lists,
};

messages! {
    #[schemars(example = json!({
        "folderId": "fld0123456789abcdefg",
        "spec": {"name": "amsterdam", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "userMessage": "Our rack is 4B."},
    }))]
    TrunkConnectionTicket {
        #[schemars(extend("readOnly" = true))]
        id: String,
        /// STATUS_PENDING_SUPPORT, STATUS_APPROVED, STATUS_REJECTED, STATUS_REVOKED or STATUS_EXPIRED.
        #[schemars(extend("readOnly" = true))]
        status: String,
        folder_id: String,
        /// Who asked.
        #[schemars(extend("readOnly" = true))]
        subject_id: String,
        /// The trunk that the approval made.
        #[schemars(extend("readOnly" = true))]
        trunk_connection_id: String,
        /// The trunk that a pair's second approval made.
        #[schemars(extend("readOnly" = true))]
        second_trunk_connection_id: String,
        spec: Option<TicketSpec>,
        /// Why support said no.
        #[schemars(extend("readOnly" = true))]
        rejection_reason: String,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
        #[schemars(extend("readOnly" = true))]
        updated_at: Option<Time>,
        /// When it expires, or expired, for want of an answer.
        #[schemars(extend("readOnly" = true))]
        expired_at: Option<Time>,
    }

    /// The trunk that is asked for.
    TicketSpec {
        name: String,
        description: String,
        #[schemars(transform = crate::enums::capacity)]
        capacity: String,
        point_of_presence_id: String,
        /// The trunk will share no switch and no edge router with the organization's others of this group.
        diversity_group: String,
        /// Asks for two trunks of one diversity group. The ticket is pending until support has approved each.
        redundant_pair: bool,
        /// For support to read. Up to 2000 characters.
        user_message: String,
        labels: BTreeMap<String, String>,
        deletion_protection: bool,
    }

    /// Exactly one of the three joints.
    #[schemars(example = json!({"singlePortDirectJoint": {"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR"}}))]
    ApproveTicketRequest {
        single_port_direct_joint: Option<SinglePortDirectJoint>,
        lag_direct_joint: Option<LagDirectJoint>,
        partner_joint_info: Option<PartnerJointInfo>,
        /// Another name for the trunk, in case the ticket's has been taken.
        name: String,
    }

    RejectTicketRequest {
        /// For the tenant to read. Up to 256 characters.
        reason: String,
    }
}

lists! {
    TrunkConnectionTicketList { trunk_connection_tickets: TrunkConnectionTicket }
}
