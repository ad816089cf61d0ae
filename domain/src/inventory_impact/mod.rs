//! What an inventory edit does to the resources that exist.
//!
//! These methods of `Inventory` are not in `inventory`, because resources depend on that module.

mod in_use;
mod outage;
