//! The sea-orm entities of resources and of what they hold.

pub mod applied_entry;
pub mod applied_folder;
pub mod claim;
pub mod drain_baseline;
pub mod failover_report;
pub mod parent_link;
pub mod pool_value;
pub mod port_mark;
pub mod prefix_claim;
pub mod resource;
pub mod trunk_offer;
pub mod usage_counter;
