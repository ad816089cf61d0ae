//! Handles on resources and operations. Their methods panic if an operation does not do what the
//! test expects.

use serde_json::Value;
use trunkline_client::{Client, Error};
use trunkline_domain::Reason;
use trunkline_wire::operation::{Operation, Status, Steps};

use crate::wait::{WAIT_TIMEOUT, within};

/// The paths of the API's collections.
pub mod path {
    pub const TRUNKS: &str = "/cic/v1/trunkConnections";
    pub const TICKETS: &str = "/cic/v1/trunkConnectionTickets";
    pub const PRIVATE: &str = "/cic/v1/privateConnections";
    pub const PUBLIC: &str = "/cic/v1/publicConnections";
    pub const INSTANCES: &str = "/cloudrouter/v1/routingInstances";
    pub const NETWORKS: &str = "/vpc/v1/networks";
    pub const MAINTENANCES: &str = "/inventory/v1/maintenances";
    pub const SUBNETS: &str = "/vpc/v1/subnets";
}

/// Identifies a resource. It displays as the resource's path in the API.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceRef {
    pub collection: &'static str,
    pub id: String,
}

/// An operation that the API accepted.
#[derive(Clone)]
pub struct Order {
    pub id: String,
    pub resource: ResourceRef,
    pub api: Client,
}

impl std::fmt::Display for ResourceRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.collection, self.id)
    }
}

impl Order {
    pub fn new(api: &Client, collection: &'static str, operation: &Operation) -> Self {
        Self {
            id: operation.id.clone(),
            resource: ResourceRef {
                collection,
                id: operation.resource_id().to_owned(),
            },
            api: api.clone(),
        }
    }

    pub async fn steps(&self) -> Steps {
        self.api.steps(&self.id).await.unwrap()
    }

    /// Waits until the operation is parked, held or retrying at the step with this name.
    pub async fn reaches(&self, name: &str) {
        let stopped = |steps: &Steps| {
            steps.steps.iter().any(|step| {
                step.name == name && ["WAITING", "HELD", "RETRYING"].contains(&&*step.state)
            })
        };
        self.wait_for_steps(name, stopped).await;
    }

    /// Waits until `waitingFor` contains the text.
    pub async fn waits_for(&self, text: &str) -> Steps {
        self.wait_for_steps(text, |steps| steps.waiting_for.contains(text))
            .await
    }

    pub async fn ends(&self) -> Operation {
        let operation = self.api.wait(&self.id, WAIT_TIMEOUT).await.unwrap();
        assert!(
            operation.done,
            "{} did not end: {:#?}",
            operation.description,
            self.steps().await
        );
        operation
    }

    pub async fn succeeds(&self) -> ResourceRef {
        let operation = self.ends().await;
        assert_eq!(operation.error, None, "{} failed", operation.description);
        self.resource.clone()
    }

    pub async fn fails_with(&self, reason: Reason) -> Status {
        let status = self
            .ends()
            .await
            .error
            .unwrap_or_else(|| panic!("it succeeded, and did not fail with {reason}"));
        assert_eq!(status.reason(), Some(reason), "{}", status.message);
        status
    }

    /// Cancels the operation as the caller who ordered it.
    pub async fn cancel(&self) {
        self.api.cancel(&self.id).await.unwrap();
    }

    async fn wait_for_steps(&self, what: &str, reached: impl Fn(&Steps) -> bool) -> Steps {
        match within(WAIT_TIMEOUT, async || {
            Some(self.steps().await).filter(&reached)
        })
        .await
        {
            Some(steps) => steps,
            None => panic!(
                "the operation never came to {what:?}: {:#?}",
                self.steps().await
            ),
        }
    }
}

/// Asserts that a request was refused at once for this reason, and returns the refusal.
#[track_caller]
pub fn refused(reply: Result<Value, Error>, reason: Reason) -> Status {
    match reply {
        Err(Error::Refused(status)) if status.reason() == Some(reason) => status,
        other => panic!("expected {reason}, but got {other:#?}"),
    }
}
