//! The sea-orm entities of billing. They have no foreign keys, because their rows outlive resources
//! and folders.

pub mod activation;
pub mod contract;
pub mod egress_counter;
pub mod egress_day;
pub mod link_period;
pub mod link_sampler;
pub mod price_list;
pub mod span;
pub mod usage_record;
