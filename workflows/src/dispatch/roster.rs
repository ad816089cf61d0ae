//! Tracks which servers have workers. Each server announces itself on the Redis channel every two
//! seconds, so nothing needs to be stored.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

const ANNOUNCEMENT_LIFETIME: Duration = Duration::from_secs(5);

/// The servers that have workers, and how much work waits for them.
#[derive(Serialize)]
pub struct Workforce {
    /// The list is empty while this server cannot reach Redis.
    pub servers: Vec<Server>,
    /// How many hints wait in the Redis queue, or on this server for a worker.
    pub hints: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Server {
    host: String,
    process: u32,
    workers: usize,
    busy: usize,
}

#[derive(Default)]
pub(crate) struct Roster {
    /// Each server's last announcement and its time, by the name of the server's session.
    announcements: Mutex<BTreeMap<String, (Server, Instant)>>,
    pub hints: AtomicUsize,
}

impl Server {
    /// Describes this process.
    pub(super) fn current(workers: usize, busy: usize) -> Self {
        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        Self {
            host,
            process: std::process::id(),
            workers,
            busy,
        }
    }
}

impl Roster {
    pub fn workforce(&self) -> Workforce {
        let mut servers: Vec<_> = self
            .recent()
            .values()
            .map(|(server, _)| server.clone())
            .collect();
        servers.sort_by_key(|server| (server.host.clone(), server.process));
        Workforce {
            servers,
            hints: self.hints.load(Ordering::Relaxed),
        }
    }

    pub fn note(&self, session: &str, server: Server) {
        self.recent()
            .insert(session.to_owned(), (server, Instant::now()));
    }

    pub fn clear(&self) {
        self.recent().clear();
    }

    /// Locks the announcements, and drops those that have expired.
    fn recent(&self) -> MutexGuard<'_, BTreeMap<String, (Server, Instant)>> {
        let mut announcements = self
            .announcements
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        announcements.retain(|_, (_, at)| at.elapsed() < ANNOUNCEMENT_LIFETIME);
        announcements
    }
}
