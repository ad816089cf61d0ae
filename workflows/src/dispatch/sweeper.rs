//! Finds overdue operations in Postgres. The sweeper sends a new hint for each, or runs them itself
//! while Redis delivers nothing. So losing Redis loses no work.

use std::{sync::atomic::Ordering, time::Duration};

use tokio_util::task::TaskTracker;
use trunkline_entities::operations::{self, HintTimeouts};

use super::{Dispatcher, MAX_QUEUED_HINTS, Queue};

/// Sends hints for the overdue operations, and returns how many it sent. Only a Redis error is
/// returned, because a database error should not end the Redis session.
pub async fn sweep(dispatcher: &Dispatcher, queue: &mut Queue) -> anyhow::Result<usize> {
    let waiting = queue.waiting().await?;
    let backlog = waiting + dispatcher.shares.backlog();
    metrics::gauge!("trunkline_hints_waiting").set(backlog as f64);
    dispatcher.roster.hints.store(backlog, Ordering::Relaxed);
    let free_slots = MAX_QUEUED_HINTS.saturating_sub(waiting).min(500);
    let is_up = dispatcher.engine.store.is_up();
    let is_idle = is_up
        && operations::any_unfinished(dispatcher.engine.store.db())
            .await
            .is_ok_and(|any| !any);
    dispatcher.engine.set_idle(is_idle);
    if free_slots == 0 || !is_up || is_idle || is_silent(dispatcher) {
        return Ok(0);
    }
    let delays = resend_delays(dispatcher, dispatcher.settings.resend_hint_after, backlog);
    let overdue = operations::claim_overdue(dispatcher.engine.store.db(), delays, free_slots)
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

/// Runs the due operations directly whenever Redis delivers no hints, whatever the cause. It never
/// returns.
pub async fn run_without_redis(dispatcher: &Dispatcher, running: &TaskTracker) {
    const INTERVAL: Duration = Duration::from_millis(100);
    loop {
        let is_needed = is_silent(dispatcher)
            && dispatcher.engine.store.is_up()
            && !dispatcher.engine.is_idle();
        if is_needed && let Err(error) = start_due(dispatcher, running).await {
            tracing::warn!(%error, "running operations without Redis failed");
            tokio::time::sleep(dispatcher.settings.resend_hint_after).await;
        }
        // Redis cannot count as silent any sooner, so an idle server sleeps until then.
        let patience = dispatcher.settings.bypass_redis_after;
        let until_silent = patience.saturating_sub(dispatcher.deliveries.silence());
        tokio::time::sleep(until_silent.max(INTERVAL)).await;
    }
}

/// Starts the due operations without waiting for them to end. One organization's backlog may be
/// long, and another's order may become due at any moment.
async fn start_due(
    dispatcher: &Dispatcher,
    running: &TaskTracker,
) -> trunkline_entities::Result<()> {
    // This delay is long enough that two servers seldom run the same operation. It does no harm
    // when they do.
    let usual = Duration::from_millis(250);
    let delays = resend_delays(dispatcher, usual, dispatcher.shares.backlog());
    let due = operations::claim_overdue(dispatcher.engine.store.db(), delays, 100).await?;
    let started = due
        .into_iter()
        .filter_map(|hint| dispatcher.shares.deliver(hint, running))
        .count();
    metrics::counter!("trunkline_operations_run_directly_total").increment(started as u64);
    Ok(())
}

/// Returns how long an operation may go without a new hint. While the backlog is long, an
/// organization with many operations gets a longer delay, because its hints are more likely waiting
/// than lost.
fn resend_delays(dispatcher: &Dispatcher, usual: Duration, backlog: usize) -> HintTimeouts {
    HintTimeouts {
        usual,
        with_backlog: if backlog > 100 {
            15 * dispatcher.settings.resend_hint_after
        } else {
            usual
        },
    }
}

fn is_silent(dispatcher: &Dispatcher) -> bool {
    dispatcher.deliveries.silence() > dispatcher.settings.bypass_redis_after
}
