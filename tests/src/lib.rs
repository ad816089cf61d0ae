//! The test harness. Scenarios run on real Postgres and Redis, and the invariants are checked after
//! each one.

mod authority;
pub mod bench;
mod browser;
pub mod chaos;
mod cloud;
mod database;
mod device_check;
mod event_reader;
mod exposition;
mod fixtures;
mod http;
mod inventory;
pub mod lab;
mod large_tenants;
mod logs;
pub mod migration;
mod monapp;
mod network;
mod order;
mod programs;
mod receiver;
mod redis_node;
mod relay;
mod standby;
mod test_cloud;
mod wait;
mod zones;

pub use authority::Authority;
pub use browser::Browser;
pub use cloud::{Cloud, connection_body, instance_body, peering};
pub use database::Database;
pub use event_reader::EventReader;
pub use exposition::{assert_metrics_documented, sample};
pub use fixtures::{copy_files, restore_release};
pub use http::http;
pub use inventory::{test_inventory, wider_inventory};
pub use logs::Logs;
pub use monapp::{TestMonapp, scrape};
pub use order::{Order, ResourceRef, path, refused};
pub use programs::{
    command_definitions, in_repository, prebuilt_program, program, release_program, run_to_end,
};
pub use receiver::Receiver;
pub use redis_node::RedisNode;
pub use relay::Relay;
pub use standby::{address_of, start_standby};
pub use test_cloud::{CloudBuilder, TestCloud};
pub use wait::{eventually, until};
pub use zones::{Layout, Zones};
