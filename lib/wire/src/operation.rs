//! The messages for operations, their steps, and errors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trunkline_domain::{Reason, Refusal, Time};

use crate::{
    Int64,
    any::TYPE_KEY,
    error_details::{ErrorDetail, details_of},
    message::messages,
    operation_schemas::{OperationMetadata, OperationResponse},
    query::lists,
};

messages! {
    /// A change under way, or its record. An `error` without `done` means that it is rolling back.
    #[schemars(extend("required" = ["metadata"]))]
    Operation {
        /// Absent with `validateOnly`.
        id: String,
        description: String,
        created_at: Option<Time>,
        created_by: String,
        modified_at: Option<Time>,
        done: bool,
        /// `@type`, and the resource's id.
        #[schemars(with = "OperationMetadata")]
        metadata: Map<String, Value>,
        /// `@type`, and the resource as the operation left it. Absent until it has succeeded.
        #[schemars(with = "OperationResponse")]
        response: Map<String, Value>,
        error: Option<Status>,
        /// Only with `validateOnly`: the pieces of device config that would change, before and after.
        config_changes: Vec<Value>,
        /// Only with `validateOnly`, for a trunk or a connection, and if there are prices.
        cost: Option<crate::billing::Estimate>,
    }

    Steps {
        /// Those that have ended, then those still to come.
        steps: Vec<Step>,
        /// Why the operation is not done, in one sentence.
        waiting_for: String,
        /// What a device said. Only staff see it, since one commit carries many tenants' changes.
        device_error: String,
        /// The devices that deploys skip, and that do not have the change yet. A tenant sees their PoPs instead.
        pending_devices: Vec<String>,
    }

    Step {
        name: String,
        /// PENDING, RUNNING, RETRYING, WAITING, HELD, DONE, FAILED or CANCELLED.
        state: String,
        attempts: i32,
        started_at: Option<Time>,
        finished_at: Option<Time>,
        /// What the step decided: the placement, the pool values, the config diff.
        output: Option<Value>,
        errors: Vec<StepError>,
    }

    /// The attempts that failed with one message.
    StepError {
        message: String,
        count: i32,
        first_at: Option<Time>,
        last_at: Option<Time>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperationCount {
    pub count: Int64,
}

lists! {
    OperationList { operations: Operation }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(example = Status::from(&Refusal::field(
    "ipv4Peering.peerIp", Reason::AddressOutsideSubnet, "10.0.0.9 is not in 10.0.0.0/30. Use 10.0.0.1 or 10.0.0.2.",
)))]
pub struct Status {
    /// A gRPC status code.
    pub code: i32,
    pub message: String,
    /// A `google.rpc.ErrorInfo` with a stable `reason` and, for bad input, a `google.rpc.BadRequest` with every faulty field.
    #[serde(default)]
    #[schemars(!default, with = "Vec<ErrorDetail>")]
    pub details: Vec<Value>,
}

impl Operation {
    /// Returns the id of the resource that the operation changes, or an empty text if it names none.
    pub fn resource_id(&self) -> &str {
        self.metadata
            .iter()
            .find(|(key, _)| *key != TYPE_KEY)
            .and_then(|(_, id)| id.as_str())
            .unwrap_or_default()
    }
}

impl Status {
    /// Returns `None` if the status has no reason, or one that only a newer release knows.
    pub fn reason(&self) -> Option<Reason> {
        self.details
            .iter()
            .find_map(|detail| Reason::deserialize(&detail["reason"]).ok())
    }

    pub fn faults(&self) -> Vec<trunkline_domain::Fault> {
        self.details
            .iter()
            .find_map(|detail| Vec::deserialize(&detail["fieldViolations"]).ok())
            .unwrap_or_default()
    }
}

impl From<&Refusal> for Status {
    fn from(refusal: &Refusal) -> Self {
        Self {
            code: refusal.reason.code() as i32,
            message: refusal.message.clone(),
            details: details_of(refusal),
        }
    }
}
