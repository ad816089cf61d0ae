//! The shape of the source code: which crates and modules may use which, and that no modules
//! import each other in a circle.

mod circles;
mod layers;
mod modules;
mod workspace;
