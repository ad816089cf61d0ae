//! The provider with which Terraform and OpenTofu order links.
//!
//! `plugin` speaks Terraform's protocol, and passes each call to `provider`. The attributes are
//! derived from the API's own messages in `schema`, and `state` compares and merges their values.
//! `resources` knows which requests create, change and delete each type of resource.

mod api;
pub mod command;
mod data_sources;
mod diagnostic;
mod install;
mod ledger;
mod planning;
mod plugin;
mod provider;
mod resources;
mod schema;
mod spelling;
mod state;
mod value;
