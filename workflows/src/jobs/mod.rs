//! Periodic work. Every server runs all of it; row locks keep them out of each other's way.

pub mod billing;
pub mod failover;
pub mod retention;

use std::time::Duration;

use trunkline_entities::Result;

use crate::Engine;

/// Runs the jobs that do not need Redis, until the engine stops.
pub async fn serve(engine: Engine) {
    let pace = engine.settings.billing_interval;
    let jobs = async {
        tokio::join!(
            every(Duration::from_secs(60), "retention", || retention::run(
                &engine
            )),
            every(pace, "metering", || billing::meter(&engine)),
            every(pace, "sending usage", || billing::send(&engine)),
            every(Duration::from_secs(2), "ending failover tests", || {
                failover::run(&engine)
            }),
            engine.store.watch(),
        )
    };
    engine.stopping.run_until_cancelled(jobs).await;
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
