//! Reads the config file again whenever it, its inventory or one of its key files has changed.

use std::{path::Path, sync::Arc, time::Duration};

use tokio::{task::spawn_blocking, time::sleep};
use trunkline_config_file::{Sources, load};

use super::Revision;

/// Polling also sees a checkout that swaps a link, and a file on a network mount, which inotify does not.
const POLL: Duration = Duration::from_millis(250);

/// Calls `read` after each reading, with nothing if the file cannot be used. It never returns.
pub async fn run(path: &Path, mut read: impl FnMut(Option<Revision>)) {
    loop {
        let file = path.to_owned();
        let (loaded, sources) = off_thread(move || {
            let mut sources = Sources::default();
            (load(&file, &mut sources), sources)
        })
        .await;
        let mut seen = after_a_while(&sources).await;
        // Files that are still changing may be half of one commit and half of the next.
        if seen == sources {
            metrics::gauge!("trunkline_agent_file_valid").set(u8::from(loaded.is_ok()));
            match &loaded {
                Ok(loaded) => tracing::info!(
                    resources = loaded.wanted.estate.resources.len(),
                    "read the file"
                ),
                Err(problems) => tracing::error!("{problems}"),
            }
            read(loaded.ok().map(Arc::new));
        }
        while seen == sources {
            seen = after_a_while(&sources).await;
        }
    }
}

async fn after_a_while(sources: &Sources) -> Sources {
    sleep(POLL).await;
    let sources = sources.clone();
    off_thread(move || sources.again()).await
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    spawn_blocking(work)
        .await
        .expect("reading files does not panic")
}
