//! Tests on real Linux routers, and others that need root. `make lab` runs them.

mod billing;
mod driver;
mod edge_ports;
mod events;
mod full_disk;
mod make_before_break;
mod migration;
mod monitoring;
mod ordered;
mod peering_options;
mod refusals;
mod site;
mod survival;
mod two_gateways;
mod two_pops;
mod upgrade;
mod upkeep;
