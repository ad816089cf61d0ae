//! Sends a new hint for every operation that is overdue. This is why losing Redis loses nothing.

use std::{sync::atomic::Ordering, time::Duration};

use tokio_util::task::TaskTracker;
use trunkline_entities::operations::{self, Patience};

use super::Dispatcher;
use crate::dispatch::{MOST_WAITING, Queue};

/// Returns how many hints it sent. Only Redis's errors are passed on.
pub async fn sweep(dispatcher: &Dispatcher, queue: &mut Queue) -> anyhow::Result<usize> {
    let waiting = queue.waiting().await?;
    let backlog = waiting + dispatcher.shares.backlog();
    metrics::gauge!("trunkline_hints_waiting").set(backlog as f64);
    dispatcher.roster.hints.store(backlog, Ordering::Relaxed);
    let room = MOST_WAITING.saturating_sub(waiting).min(500);
    let is_up = dispatcher.engine.store.is_up();
    let quiet = is_up
        && operations::any_unfinished(dispatcher.engine.store.db())
            .await
            .is_ok_and(|any| !any);
    dispatcher.engine.is_idle.store(quiet, Ordering::Relaxed);
    if room == 0 || !is_up || quiet || is_silent(dispatcher) {
        return Ok(0);
    }
    let patience = patience(dispatcher, dispatcher.settings.resend_hint_after, backlog);
    let overdue = operations::claim_overdue(dispatcher.engine.store.db(), patience, room)
        .await
        .unwrap_or_else(|error| {
            tracing::warn!(%error, "the sweep failed");
            Vec::new()
        });
    if !overdue.is_empty() {
        dispatcher.deliveries.expect_delivery();
    }
    queue.push(&overdue).await?;
    metrics::counter!("trunkline_hints_swept_total").increment(overdue.len() as u64);
    Ok(overdue.len())
}

/// Runs the operations that are due while Redis delivers no hint, whatever the cause. So losing Redis stops nothing.
pub async fn stand_in(dispatcher: &Dispatcher, running: &TaskTracker) {
    const PACE: Duration = Duration::from_millis(100);
    loop {
        let is_needed = is_silent(dispatcher)
            && dispatcher.engine.store.is_up()
            && !dispatcher.engine.is_idle.load(Ordering::Relaxed);
        if is_needed && let Err(error) = start_due(dispatcher, running).await {
            tracing::warn!(%error, "running operations without Redis failed");
            tokio::time::sleep(dispatcher.settings.resend_hint_after).await;
        }
        tokio::time::sleep(PACE).await;
    }
}

/// It does not wait for them, since one organization's line may be long, and another's order may be due at any moment.
async fn start_due(
    dispatcher: &Dispatcher,
    running: &TaskTracker,
) -> trunkline_entities::Result<()> {
    // Long enough that two servers seldom run the same operation, which does no harm.
    let usual = Duration::from_millis(250);
    let patience = patience(dispatcher, usual, dispatcher.shares.backlog());
    let due = operations::claim_overdue(dispatcher.engine.store.db(), patience, 100).await?;
    let started = due
        .into_iter()
        .filter_map(|hint| dispatcher.shares.deliver(hint, running))
        .count();
    metrics::counter!("trunkline_operations_run_directly_total").increment(started as u64);
    Ok(())
}

/// With a long queue, the old hints of an organization that has many are more likely waiting in it than lost.
fn patience(dispatcher: &Dispatcher, usual: Duration, backlog: usize) -> Patience {
    Patience {
        usual,
        in_a_crowd: if backlog > 100 {
            15 * dispatcher.settings.resend_hint_after
        } else {
            usual
        },
    }
}

fn is_silent(dispatcher: &Dispatcher) -> bool {
    dispatcher.deliveries.silence() > dispatcher.settings.bypass_redis_after
}
