//! Reaches vendor gear through Annet, which runs in a Python process of its own.

mod driver;
mod environment;
mod process;
mod visit;

pub(crate) use driver::AnnetDriver;
pub use environment::install_annet;
