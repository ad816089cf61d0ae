//! One file for each page. A page calls service functions, which check what the visitor may see.

pub mod audit;
pub mod billing;
pub mod capacity;
pub mod clusters;
pub mod customers;
pub mod events;
pub mod home;
pub mod link;
mod notices;
pub mod operation;
pub mod operations;
pub mod partners;
pub mod resource;
pub mod resources;
pub mod search;
mod timeline;
pub mod workers;
