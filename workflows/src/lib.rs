//! Everything that changes Trunkline's state: the engine, the workflows that it runs, and the
//! server's side of a deploy. This crate knows nothing of HTTP.
//!
//! An order passes through the modules like this. `accept` checks the order and stores it as an
//! operation. `dispatch` delivers the operation to a worker. There `engine` runs the workflow that
//! `catalog` lists for it, which is made of `steps`. One step publishes a config version, and the
//! operation then parks. `rollout` gives that version to an agent, and wakes the operation when the
//! agent reports that the devices have it.

pub mod accept;
pub mod catalog;
pub mod delivery;
pub mod dispatch;
pub mod engine;
pub mod events;
pub mod jobs;
pub mod keyed_semaphore;
pub mod rollout;
mod steps;

use std::sync::Arc;

use trunkline_entities::{Result, Store};

use accept::Orders;
use delivery::Courier;
use dispatch::Dispatcher;
use engine::{Engine, Registry};
use jobs::Jobs;
use rollout::Rollout;

/// The parts of one server. They all share one engine.
#[derive(Clone)]
pub struct Workflows {
    pub engine: Engine,
    pub orders: Orders,
    pub dispatcher: Arc<Dispatcher>,
    pub rollout: Rollout,
    pub jobs: Jobs,
    pub courier: Courier,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub engine: engine::Settings,
    pub dispatch: dispatch::Settings,
    pub rollout: rollout::Settings,
    pub jobs: jobs::Settings,
    pub delivery: delivery::Settings,
}

impl Workflows {
    /// Builds the parts. Nothing runs until the caller starts `dispatch::serve` and `Jobs::serve`.
    pub async fn new(store: Store, registry: Registry, settings: Settings) -> Result<Self> {
        let engine = Engine::new(store, registry, settings.engine).await?;
        let orders = Orders::new(engine.clone());
        let courier = Courier::new(engine.store.clone(), settings.delivery);
        Ok(Self {
            dispatcher: Arc::new(Dispatcher::new(
                engine.clone(),
                courier.clone(),
                settings.dispatch,
            )),
            courier,
            rollout: Rollout::new(&engine, settings.rollout),
            jobs: Jobs::new(engine.clone(), orders.clone(), settings.jobs),
            orders,
            engine,
        })
    }
}
