//! Sends a new hint for every operation that is overdue. This is why losing Redis loses nothing.

use std::sync::atomic::Ordering;

use trunkline_entities::operations;

use crate::{
    Engine,
    hints::{MOST_WAITING, Queue},
};

/// Returns how many hints it sent. Only Redis's errors are passed on.
pub async fn sweep(engine: &Engine, queue: &mut Queue) -> anyhow::Result<usize> {
    let waiting = queue.waiting().await?;
    metrics::gauge!("trunkline_hints_waiting").set(waiting as f64);
    engine.hints.roster.hints.store(waiting, Ordering::Relaxed);
    let room = MOST_WAITING.saturating_sub(waiting).min(500);
    let is_up = engine.store.is_up();
    let quiet = is_up && operations::any_unfinished(engine.store.db()).await.is_ok_and(|any| !any);
    engine.hints.quiet.store(quiet, Ordering::Relaxed);
    if room == 0 || !is_up || quiet {
        return Ok(0);
    }
    // With a long queue, an old hint is more likely waiting in it than lost.
    let patience = engine.settings.hint_patience * if waiting > 100 { 15 } else { 1 };
    let overdue = operations::claim_overdue(engine.store.db(), patience, room).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "the sweep failed");
        Vec::new()
    });
    queue.push(&overdue).await?;
    metrics::counter!("trunkline_hints_swept_total").increment(overdue.len() as u64);
    Ok(overdue.len())
}
