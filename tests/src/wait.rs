//! Waits on conditions. The limit only turns a hang into a failure; it measures nothing.

use std::time::{Duration, Instant};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until the answer is yes.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    until(what, async || check().await.then_some(())).await;
}

/// Asks until there is a value.
pub async fn until<T>(what: &str, attempt: impl AsyncFnMut() -> Option<T>) -> T {
    within(PATIENCE, attempt)
        .await
        .unwrap_or_else(|| panic!("Waited {PATIENCE:?} in vain until {what}"))
}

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
