//! The sea-orm entity of the installation itself.

pub mod installation;
