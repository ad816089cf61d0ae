//! Periodic background work. Every server runs every job, and row locks keep the servers from doing
//! the same work twice.

mod availability;
pub mod billing;
mod failover;
mod resiliency;
pub mod retention;

use std::time::Duration;

use trunkline_entities::Result;

use crate::{accept::Orders, engine::Engine};

#[derive(Clone)]
pub struct Jobs {
    engine: Engine,
    orders: Orders,
    pub settings: Settings,
}

#[derive(Clone)]
pub struct Settings {
    pub keep_operations: Duration,
    pub keep_idempotency_keys: Duration,
    /// How long events and the log of their deliveries are kept.
    pub keep_events: Duration,
    /// How often the server looks for outages, and for a change of a routing instance's resiliency.
    pub watch_interval: Duration,
    /// Without an endpoint, usage records wait in the database.
    pub billing: Option<billing::Endpoint>,
    /// How often the server looks for hours to meter and records to send.
    pub billing_interval: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        Self {
            keep_operations: 90 * DAY,
            keep_idempotency_keys: 7 * DAY,
            keep_events: 30 * DAY,
            watch_interval: Duration::from_secs(10),
            billing: None,
            billing_interval: Duration::from_secs(5),
        }
    }
}

impl Jobs {
    pub fn new(engine: Engine, orders: Orders, settings: Settings) -> Self {
        Self {
            engine,
            orders,
            settings,
        }
    }

    /// Runs the jobs until the engine stops. None of them needs Redis.
    pub async fn serve(self) {
        let Self {
            engine,
            orders,
            settings,
        } = &self;
        let store = &engine.store;
        let interval = settings.billing_interval;
        let jobs = async {
            tokio::join!(
                every(Duration::from_secs(60), "retention", || retention::run(
                    store, settings
                )),
                every(interval, "metering", || billing::meter(store)),
                every(interval, "sending usage", || billing::send(
                    engine, settings
                )),
                every(Duration::from_secs(2), "ending failover tests", || {
                    failover::run(store, orders)
                }),
                every(settings.watch_interval, "watching resiliency", || {
                    resiliency::run(store)
                }),
                every(settings.watch_interval, "recording outages", || {
                    availability::run(store, settings.watch_interval)
                }),
                store.watch(),
            )
        };
        engine.stopping.run_until_cancelled(jobs).await;
    }
}

async fn every<Run: Future<Output = Result<()>>>(
    interval: Duration,
    name: &str,
    job: impl Fn() -> Run,
) {
    loop {
        if let Err(error) = job().await {
            tracing::warn!(%error, "{name} failed");
        }
        tokio::time::sleep(interval).await;
    }
}
