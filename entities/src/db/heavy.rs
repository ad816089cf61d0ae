//! Work that takes so long that it would hold up every other request on its thread, such as converting megabytes of JSON.

use std::{num::NonZero, sync::LazyLock};

use tokio::{runtime::Handle, sync::Semaphore};

use crate::Error;

/// So many bytes of JSON take about a millisecond.
pub const BYTES: usize = 32 * 1024;
/// So many resources do too.
pub const RESOURCES: usize = 50;

/// Heavy work gets half of the cores, so the rest are free for everyone's small requests.
static CORES: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(
        std::thread::available_parallelism()
            .map_or(1, NonZero::get)
            .div_ceil(2),
    )
});

/// Runs the work on a thread of its own if it is heavy, once a core is free for it. It must start no other heavy work, and
/// its caller should hold no lock.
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
