//! Sends a new hint for every operation that is overdue. This is why losing Redis loses nothing.

use std::{sync::atomic::Ordering, time::Duration};

use futures::future::join_all;
use tokio_util::task::TaskTracker;
use trunkline_entities::operations::{self, Patience};

use crate::{
    Engine,
    hints::{MOST_WAITING, Queue},
};

/// Returns how many hints it sent. Only Redis's errors are passed on.
pub async fn sweep(engine: &Engine, queue: &mut Queue) -> anyhow::Result<usize> {
    let waiting = queue.waiting().await?;
    let backlog = waiting + engine.shares.backlog();
    metrics::gauge!("trunkline_hints_waiting").set(backlog as f64);
    engine.hints.roster.hints.store(backlog, Ordering::Relaxed);
    let room = MOST_WAITING.saturating_sub(waiting).min(500);
    let is_up = engine.store.is_up();
    let quiet = is_up && operations::any_unfinished(engine.store.db()).await.is_ok_and(|any| !any);
    engine.hints.quiet.store(quiet, Ordering::Relaxed);
    if room == 0 || !is_up || quiet || is_silent(engine) {
        return Ok(0);
    }
    // With a long queue, the old hints of an organization that has many are more likely waiting in it than lost.
    let usual = engine.settings.hint_patience;
    let patience = Patience { usual, in_a_crowd: if backlog > 100 { 15 * usual } else { usual } };
    let overdue = operations::claim_overdue(engine.store.db(), patience, room).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "the sweep failed");
        Vec::new()
    });
    if !overdue.is_empty() {
        engine.hints.expect_delivery();
    }
    queue.push(&overdue).await?;
    metrics::counter!("trunkline_hints_swept_total").increment(overdue.len() as u64);
    Ok(overdue.len())
}

/// Runs the operations that are due while Redis delivers no hint, whatever the cause. So losing Redis stops nothing.
pub async fn stand_in(engine: &Engine, running: &TaskTracker) {
    /// Long enough that two servers seldom run the same operation, which does no harm.
    const PACE: Duration = Duration::from_millis(250);
    loop {
        let is_needed = is_silent(engine) && engine.store.is_up() && !engine.hints.quiet.load(Ordering::Relaxed);
        match if is_needed { run_due(engine, running, PACE).await } else { Ok(0) } {
            Ok(1..) => {}
            Ok(0) => tokio::time::sleep(PACE).await,
            Err(error) => {
                tracing::warn!(%error, "running operations without Redis failed");
                tokio::time::sleep(engine.settings.hint_patience).await;
            }
        }
    }
}

/// Returns how many it ran. One that fails does not keep the others from running.
async fn run_due(engine: &Engine, running: &TaskTracker, patience: Duration) -> anyhow::Result<usize> {
    let patience = Patience { usual: patience, in_a_crowd: patience };
    let due = operations::claim_overdue(engine.store.db(), patience, 4 * engine.settings.workers).await?;
    metrics::counter!("trunkline_operations_run_directly_total").increment(due.len() as u64);
    let deliveries = due.into_iter().filter_map(|hint| engine.deliver(hint, running));
    let outcomes = join_all(deliveries.map(|delivery| delivery.outcome)).await;
    outcomes.into_iter().try_fold(0, |count, outcome| Ok(outcome?.map(|()| count + 1)?))
}

fn is_silent(engine: &Engine) -> bool {
    engine.hints.silence() > engine.settings.redis_patience
}
