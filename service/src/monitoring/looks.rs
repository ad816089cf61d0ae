//! The looking glass's errand: the API asks, monapp reads the router, and the API waits for its answer.

use std::time::Duration;

use tokio::time::Instant;
use trunkline_domain::{
    Reason, Refusal, Time,
    id::{AgentId, DeviceName},
    looking_glass::LookingGlass,
    telemetry::Watched,
};
use trunkline_entities::monitoring::{looking_glass, readings};
use trunkline_workflows::engine::{Engine, LOOK_AGAIN, signals::Topic};

use crate::Result;

/// Less than a client waits for any reply.
const PATIENCE: Duration = Duration::from_secs(15);

pub async fn look(
    engine: &Engine,
    edge: &DeviceName,
    connection: &Watched,
) -> Result<(Time, LookingGlass)> {
    let db = engine.store.db();
    let mut listener = engine.signals.listen(Topic::seen(&connection.id));
    let refuse = |why: &str| {
        Err(Refusal::new(
            Reason::NotMonitored,
            format!("{why} Try again in a minute, then tell support."),
        )
        .into())
    };
    if !readings::is_read(db, edge).await? {
        return refuse("The edge router is not being read now.");
    }
    looking_glass::ask(db, edge, connection).await?;
    engine.signal(Topic::looks());
    let deadline = Instant::now() + PATIENCE;
    loop {
        match looking_glass::answer_to(db, connection).await? {
            Some((time, Some(seen))) => return Ok((time, seen)),
            Some((_, None)) => return refuse("The edge router could not be read."),
            None if Instant::now() >= deadline || engine.stopping.is_cancelled() => {
                return refuse("The edge router gave no answer in time.");
            }
            None => _ = listener.wait(LOOK_AGAIN).await,
        }
    }
}

/// Returns as soon as there are any for this monapp, or else after `timeout`.
pub async fn take_looks(
    engine: &Engine,
    monapp: &AgentId,
    timeout: Duration,
) -> Result<Vec<(DeviceName, Watched)>> {
    let deadline = Instant::now() + timeout;
    let mut listener = engine.signals.listen(Topic::looks());
    loop {
        let taken = looking_glass::take(engine.store.db(), monapp).await?;
        let left = deadline.saturating_duration_since(Instant::now());
        if !taken.is_empty() || left.is_zero() || engine.stopping.is_cancelled() {
            return Ok(taken);
        }
        engine.await_news(&mut listener, left).await;
    }
}

pub async fn answer_look(
    engine: &Engine,
    connection: &Watched,
    seen: Option<&LookingGlass>,
) -> Result<()> {
    looking_glass::answer(engine.store.db(), connection, seen).await?;
    engine.signal(Topic::seen(&connection.id));
    Ok(())
}
