//! Which servers have workers. Each says so on Redis's channel every two seconds, so nothing about it is stored.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

const FORGOTTEN_AFTER: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub struct Workforce {
    /// Empty while this server cannot reach Redis.
    pub servers: Vec<Server>,
    /// How many wait in Redis's queue, or on this server for their organization's turn.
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
    /// By the name of its session.
    heard: Mutex<BTreeMap<String, (Server, Instant)>>,
    pub hints: AtomicUsize,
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
}

impl Server {
    pub(super) fn this(workers: usize, busy: usize) -> Self {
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
    pub fn note(&self, session: &str, server: Server) {
        self.recent()
            .insert(session.to_owned(), (server, Instant::now()));
    }

    pub fn clear(&self) {
        self.recent().clear();
    }

    fn recent(&self) -> MutexGuard<'_, BTreeMap<String, (Server, Instant)>> {
        let mut heard = self.heard.lock().unwrap_or_else(PoisonError::into_inner);
        heard.retain(|_, (_, at)| at.elapsed() < FORGOTTEN_AFTER);
        heard
    }
}
