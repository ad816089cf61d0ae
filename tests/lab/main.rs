//! Tests on real Linux routers. `make lab` runs them.

mod driver;
mod migration;
mod monitoring;
mod ordered;
mod site;
mod two_pops;
mod upkeep;
