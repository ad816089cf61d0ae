//! Whether an operation is going forward or rolling back.

use trunkline_entities::operations::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// An operation rolls back from the moment that it has an error.
    pub fn of(operation: &Operation) -> Self {
        if operation.error.is_some() {
            Self::Backward
        } else {
            Self::Forward
        }
    }
}
