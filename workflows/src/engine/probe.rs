//! A hook with which a test can pause or fail the engine at any point of any step.

use trunkline_domain::id::OperationId;
use trunkline_entities::Result;

use super::Direction;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    BeforeEffect,
    /// The effect is in the transaction, which has not committed.
    AfterEffect,
    /// An error here ends the delivery as a crash would: no signal is sent, and no further step
    /// runs.
    AfterCommit,
}

#[async_trait::async_trait]
pub trait Probe: Send + Sync {
    async fn at(
        &self,
        point: Point,
        operation: &OperationId,
        direction: Direction,
        step: &str,
    ) -> Result<()>;
}
