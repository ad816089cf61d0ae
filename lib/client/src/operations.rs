//! The calls that wait for, inspect, cancel and retry an operation.

use std::time::Duration;

use trunkline_wire::{
    operation::{Operation, Steps},
    resource::Empty,
};

use crate::{Client, Error, Method, Result};

impl Client {
    /// Returns the operation when it is done, or as it stands after `timeout`.
    pub async fn wait(&self, id: &str, timeout: Duration) -> Result<Operation> {
        self.request(Method::GET, format!("/operations/{id}:wait"))
            .long_poll(timeout)
            .send()
            .await
    }

    /// Waits, with no timeout, until the operation is done. A failed operation becomes an error.
    pub async fn finish(&self, mut operation: Operation) -> Result<Operation> {
        while !operation.done {
            operation = self.wait(&operation.id, Duration::from_secs(10)).await?;
        }
        operation
            .error
            .take()
            .map_or(Ok(operation), |status| Err(Error::Refused(status)))
    }

    pub async fn steps(&self, id: &str) -> Result<Steps> {
        self.get(&format!("/operations/{id}/steps")).await
    }

    pub async fn cancel(&self, id: &str) -> Result<Operation> {
        self.post(&format!("/operations/{id}:cancel"), &Empty {})
            .await
    }

    pub async fn retry(&self, id: &str) -> Result<Operation> {
        self.post(&format!("/operations/{id}:retry"), &Empty {})
            .await
    }
}
