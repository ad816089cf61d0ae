//! All scenarios except the router lab. They share one binary, so that it is linked only once.

mod agent;
mod api;
mod billing;
mod cli;
mod connection_options;
mod dashboard;
mod defaults;
mod events;
mod faults;
mod links;
mod migration;
mod monitoring;
mod people;
mod processes;
mod production;
mod real_network;
mod releases;
mod repairs;
mod structure;
mod terraform;
mod vendors;
