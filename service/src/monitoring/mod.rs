//! Shows how links are doing, and takes monapp's reports.

pub mod diagnosis;
pub mod gauges;
pub mod health;
pub mod looking_glass;

pub mod maintenance;
pub mod monapp;
pub mod resiliency;
