//! The messages that monapp and the API exchange.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    Time,
    billing::{ActivationReason, EgressCounter},
    id::{AgentId, DeviceName, ResourceId},
    inventory::Device,
    looking_glass::LookingGlass,
    telemetry::{LinkState, Traffic, Watched},
};

use crate::message::messages;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReaderLeaseRequest {
    pub monapp_id: AgentId,
    /// Up to a day. The readings are believed for as long.
    pub duration_ms: i64,
    /// The age at which this monapp activates an unused trunk, so that tenants can be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activate_after_seconds: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadingsReport {
    pub monapp_id: AgentId,
    pub read_at: Time,
    pub links: Vec<LinkReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LinkReport {
    pub id: ResourceId,
    pub state: LinkState,
    /// Since the reading before, if that is known.
    pub traffic: Option<Traffic>,
    /// Only a connection has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub egress: Option<EgressCounter>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ActivateRequest {
    /// BGP_ESTABLISHED, TRAFFIC or AGE.
    pub reason: ActivationReason,
    /// With the first two, the trunk's connection whose session or traffic it is.
    pub connection_id: Option<ResourceId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TakeLooksRequest {
    pub monapp_id: AgentId,
}

/// A connection whose routes someone waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Look {
    pub edge: Device,
    pub connection: Watched,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LookAnswer {
    /// As it was given.
    pub connection: Watched,
    /// Absent if the edge could not be read.
    pub seen: Option<LookingGlass>,
}

messages! {
    Looks {
        looks: Vec<Look>,
    }

    MonitoredDevices {
        device_names: Vec<DeviceName>,
    }

    ReaderLease {
        /// False while another monapp speaks for the device.
        held: bool,
    }

    InactiveTrunksQuery {
        /// Only those that are at least this old.
        min_age_seconds: i64,
    }

    InactiveTrunks {
        trunk_ids: Vec<ResourceId>,
    }
}
