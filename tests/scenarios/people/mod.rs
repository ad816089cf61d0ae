//! Tests how people, programs and partners get access, and how a customer leaves.

mod offboarding;
pub mod offers;
mod provider;
mod service_accounts;
mod sign_on;
