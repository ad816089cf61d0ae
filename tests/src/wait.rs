//! Waits for conditions by polling. The timeout only turns a hang into a failure, and measures
//! nothing.

use std::time::{Duration, Instant};

pub(crate) const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls until `check` returns true. Panics with `what` after the timeout.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    until(what, async || check().await.then_some(())).await;
}

/// Polls until `attempt` returns a value, and returns that value. Panics with `what` after the
/// timeout.
pub async fn until<T>(what: &str, attempt: impl AsyncFnMut() -> Option<T>) -> T {
    within(WAIT_TIMEOUT, attempt)
        .await
        .unwrap_or_else(|| panic!("Waited {WAIT_TIMEOUT:?} in vain until {what}"))
}

/// Polls until `attempt` returns a value. Returns `None` if `limit` passes first.
pub(crate) async fn within<T>(
    limit: Duration,
    mut attempt: impl AsyncFnMut() -> Option<T>,
) -> Option<T> {
    let started = Instant::now();
    loop {
        let outcome = attempt().await;
        if outcome.is_some() || started.elapsed() > limit {
            return outcome;
        }
        tokio::time::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(200)),
        )
        .await;
    }
}
