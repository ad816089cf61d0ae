//! Handles on resources and operations, whose methods assert.

use serde_json::Value;
use trunkline_client::{Client, Error};
use trunkline_domain::Reason;
use trunkline_wire::operation::{Operation, Status, Steps};

use crate::wait::{PATIENCE, within};

/// The collections.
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

/// A resource. It shows as its path.
#[derive(Clone, Debug, PartialEq)]
pub struct Res {
    pub collection: &'static str,
    pub id: String,
}

/// An operation that was accepted.
#[derive(Clone)]
pub struct Order {
    pub id: String,
    pub resource: Res,
    pub api: Client,
}

impl std::fmt::Display for Res {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.collection, self.id)
    }
}

impl Order {
    pub fn new(api: &Client, collection: &'static str, operation: &Operation) -> Self {
        Self {
            id: operation.id.clone(),
            resource: Res {
                collection,
                id: operation.resource_id().to_owned(),
            },
            api: api.clone(),
        }
    }

    pub async fn steps(&self) -> Steps {
        self.api.steps(&self.id).await.unwrap()
    }

    /// Waits until it is parked, held or retrying at a step.
    pub async fn reaches(&self, name: &str) {
        let stopped = |steps: &Steps| {
            steps.steps.iter().any(|step| {
                step.name == name && ["WAITING", "HELD", "RETRYING"].contains(&&*step.state)
            })
        };
        self.comes_to(name, stopped).await;
    }

    /// Waits until `waitingFor` contains the text.
    pub async fn waits_for(&self, text: &str) -> Steps {
        self.comes_to(text, |steps| steps.waiting_for.contains(text))
            .await
    }

    pub async fn ends(&self) -> Operation {
        let operation = self.api.wait(&self.id, PATIENCE).await.unwrap();
        assert!(
            operation.done,
            "{} did not end: {:#?}",
            operation.description,
            self.steps().await
        );
        operation
    }

    pub async fn succeeds(&self) -> Res {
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

    /// As whoever ordered it.
    pub async fn cancel(&self) {
        self.api.cancel(&self.id).await.unwrap();
    }

    async fn comes_to(&self, what: &str, reached: impl Fn(&Steps) -> bool) -> Steps {
        match within(PATIENCE, async || Some(self.steps().await).filter(&reached)).await {
            Some(steps) => steps,
            None => panic!(
                "the operation never came to {what:?}: {:#?}",
                self.steps().await
            ),
        }
    }
}

/// Asserts that a request was refused at once, for a reason.
#[track_caller]
pub fn refused(reply: Result<Value, Error>, reason: Reason) -> Status {
    match reply {
        Err(Error::Refused(status)) if status.reason() == Some(reason) => status,
        other => panic!("expected {reason}, but got {other:#?}"),
    }
}
