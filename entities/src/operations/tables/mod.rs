//! The sea-orm entities of operations and their journals.

pub mod idempotency_key;
pub mod operation;
pub mod step;
pub mod step_failure;
pub mod submitted_form;
