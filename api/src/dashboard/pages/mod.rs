//! One file for each page. A page that reads past the API first asks for the permission that the API would.

mod attention;
pub mod audit;
pub mod billing;
pub mod clusters;
pub mod home;
pub mod link;
pub mod operation;
pub mod operations;
mod path;
mod pools;
pub mod resource;
pub mod resources;
pub mod search;
pub mod workers;
