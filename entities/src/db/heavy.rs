//! Moves long computations, such as converting megabytes of JSON, off the async threads, where
//! they would hold up other requests.

use std::{num::NonZero, sync::LazyLock};

use tokio::{runtime::Handle, sync::Semaphore};

use crate::Error;

/// Work on more bytes of JSON than this is heavy. This many take about a millisecond.
pub const BYTES_THRESHOLD: usize = 32 * 1024;
/// Work on more resources than this is heavy. This many also take about a millisecond.
pub const RESOURCES_THRESHOLD: usize = 50;

/// Heavy work gets half of the cores, so the rest are free for everyone's small requests.
static CORES: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(
        std::thread::available_parallelism()
            .map_or(1, NonZero::get)
            .div_ceil(2),
    )
});

/// Runs heavy work on a thread of its own, once a core is free, and other work in place.
///
/// Because heavy work waits for a core, it must start no other heavy work, and the caller should
/// hold no lock.
pub async fn run_if<T, E>(
    is_heavy: bool,
    work: impl Future<Output = Result<T, E>> + Send + 'static,
) -> Result<T, E>
where
    T: Send + 'static,
    E: From<Error> + Send + 'static,
{
    if !is_heavy {
        return work.await;
    }
    let core = CORES.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || {
        let _core = core;
        Handle::current().block_on(work)
    });
    outcome
        .await
        .map_err(|error| Error::internal(error.to_string()))?
}
