//! Everything but the router lab, in one binary so that it links once.

mod agent;
mod api;
mod billing;
mod cli;
mod dashboard;
mod faults;
mod migration;
mod monitoring;
mod processes;
mod vendors;
