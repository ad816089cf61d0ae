//! What monapp has read from the devices, and what it is asked to read.

pub mod looking_glass;
pub mod readings;
pub(crate) mod tables;
