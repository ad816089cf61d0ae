//! Everything but the router lab, in one binary so that it links once.

mod agent;
mod api;
mod billing;
mod cli;
mod dashboard;
mod defaults;
mod faults;
mod links;
mod migration;
mod monitoring;
mod processes;
mod production;
mod releases;
mod repairs;
mod vendors;
