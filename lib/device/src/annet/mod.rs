//! Reaches vendor devices through Annet, a Python library that computes their commands. Annet runs
//! in a child process.

mod driver;
mod environment;
mod process;
mod session;

pub(crate) use driver::AnnetDriver;
pub use environment::install_annet;
