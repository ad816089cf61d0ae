//! One file for each page. A page that reads past the API first asks for the permission that the API would.

mod attention;
pub mod audit;
pub mod billing;
pub mod clusters;
pub mod home;
pub mod operation;
pub mod operations;
mod path;
mod pools;
pub mod resource;
pub mod resources;
pub mod workers;
