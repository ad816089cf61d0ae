//! Publishes events, and hands each subscription that has a delivery due to a worker.

use std::time::Duration;

use trunkline_entities::{
    Result,
    events::{self, deliveries},
};

use super::Dispatcher;

/// This bounds how long an event waits to be published, unless a reader asks first.
const INTERVAL: Duration = Duration::from_secs(1);

/// It never returns.
pub async fn run(dispatcher: &Dispatcher) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        if dispatcher.engine.store.is_up()
            && let Err(error) = notify(dispatcher).await
        {
            tracing::warn!(%error, "publishing events failed");
        }
    }
}

async fn notify(dispatcher: &Dispatcher) -> Result<()> {
    let engine = &dispatcher.engine;
    if !events::is_any_waiting(engine.store.db()).await? {
        return Ok(());
    }
    engine.publish_events().await?;
    for (subscription, waited) in deliveries::waiting_subscriptions(engine.store.db()).await? {
        if waited < dispatcher.settings.bypass_redis_after {
            engine.outbox.send_delivery(subscription);
        } else {
            dispatcher.courier.start(subscription);
        }
    }
    Ok(())
}
