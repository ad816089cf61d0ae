//! Defines the API's requests and replies. Their doc comments are published in the OpenAPI
//! document.
//!
//! A tenant's messages hold plain text and numbers, not the domain's checked types. So a request
//! with several faults can still be parsed, and the reply can name all of them.

mod message;

pub mod admin;
pub mod agent;
pub mod any;
pub mod billing;
pub mod capacity;
pub mod cic;
pub mod diff;
mod enums;
mod error_details;
pub mod events;
pub mod health;
pub mod inventory;
pub mod link;
pub mod maintenance;
pub mod migration;
pub mod monapp;
pub mod offers;
pub mod operation;
mod operation_schemas;
pub mod query;
pub mod resource;
pub mod router;
pub mod text;
pub mod ticket;
pub mod vpc;
pub mod yaml;

pub use message::Int64;
