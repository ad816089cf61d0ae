//! Reads the config file again whenever it, its inventory or one of its key files has changed.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::{task::spawn_blocking, time::sleep};
use trunkline_config_file::{LoadedConfig, Sources, load};

/// One valid reading of the file.
pub type Revision = Arc<LoadedConfig>;

/// The agent polls, because inotify misses a checkout that swaps a symlink, and a change to a file
/// on a network mount.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Calls `on_read` after each reading of the file, with `None` if the file is invalid. It never
/// returns.
pub async fn run(path: &Path, mut on_read: impl FnMut(Option<Revision>)) {
    loop {
        let file = path.to_owned();
        let (loaded, sources) = run_blocking(move || {
            let mut sources = Sources::default();
            (load(&file, &mut sources), sources)
        })
        .await;
        let mut current = wait_and_reread(&sources).await;
        // Files that are still changing may be half from one commit and half from the next, so a
        // reading counts only if they have stayed the same for one interval.
        if current == sources {
            metrics::gauge!("trunkline_agent_file_valid").set(u8::from(loaded.is_ok()));
            match &loaded {
                Ok(loaded) => tracing::info!(
                    resources = loaded.wanted.estate.resources.len(),
                    "read the file"
                ),
                Err(problems) => tracing::error!("{problems}"),
            }
            on_read(loaded.ok().map(Arc::new));
        }
        while current == sources {
            current = wait_and_reread(&sources).await;
        }
    }
}

async fn wait_and_reread(sources: &Sources) -> Sources {
    sleep(POLL_INTERVAL).await;
    let sources = sources.clone();
    run_blocking(move || sources.refreshed()).await
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    spawn_blocking(work)
        .await
        .expect("reading files does not panic")
}
