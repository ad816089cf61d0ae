//! The entities of events, their subscriptions, and the gateway's feed.

pub mod condition;
pub mod delivery;
pub mod event;
pub mod feed;
pub mod handoff;
pub mod subscription;
