//! The sea-orm entities of billing. They have no foreign keys, because their rows outlive resources
//! and folders.

pub mod activation;
pub mod price_list;
pub mod span;
pub mod usage_record;
