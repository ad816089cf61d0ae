//! Holds the last reading of each device in memory.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use trunkline_domain::{
    Time,
    id::DeviceName,
    telemetry::{Reading, Traffic, Watched},
};

/// The last snapshot of each device. A device that could not be read has `None`.
#[derive(Default)]
pub struct ReadingCache(Mutex<BTreeMap<DeviceName, Option<Arc<Snapshot>>>>);

/// Everything that one poll found on one device.
pub struct Snapshot {
    pub links: Vec<Arc<Link>>,
    pub read_at: Instant,
    /// Once the snapshot is this old, the state of its links counts as unknown.
    pub valid_for: Duration,
    /// Whether this monapp got the device's lease in that poll.
    pub holds_lease: bool,
}

/// A trunk or a connection, with what one poll read for it.
pub struct Link {
    pub watched: Watched,
    pub reading: Reading,
    /// The rates since the previous reading, if they are known.
    pub traffic: Option<Traffic>,
    pub read_at: Time,
}

impl ReadingCache {
    /// Stores the result of a poll, which is `None` if the device could not be read.
    pub fn insert(&self, device: &DeviceName, snapshot: Option<Arc<Snapshot>>) {
        self.lock().insert(device.clone(), snapshot);
    }

    pub fn keep_only(&self, devices: &[DeviceName]) {
        self.lock().retain(|device, _| devices.contains(device));
    }

    pub fn remove(&self, device: &DeviceName) {
        self.lock().remove(device);
    }

    /// Returns `None` if the device's last poll failed or is too old, or if there has been none.
    pub fn snapshot(&self, device: &DeviceName) -> Option<Arc<Snapshot>> {
        self.lock().get(device).and_then(if_fresh)
    }

    /// Returns every polled device, with `None` if its last poll failed or is too old.
    pub fn snapshots(&self) -> Vec<(DeviceName, Option<Arc<Snapshot>>)> {
        self.lock()
            .iter()
            .map(|(device, snapshot)| (device.clone(), if_fresh(snapshot)))
            .collect()
    }

    /// Returns each link once, with whether this monapp holds the lease of its device. A link that
    /// has just moved may be in two devices' snapshots, and the newer snapshot wins.
    pub fn links(&self) -> Vec<(Arc<Link>, bool)> {
        let mut snapshots: Vec<_> = self.lock().values().filter_map(if_fresh).collect();
        snapshots.sort_by_key(|snapshot| Reverse(snapshot.read_at));
        let mut seen = HashSet::new();
        let mut links = Vec::new();
        for snapshot in &snapshots {
            for link in &snapshot.links {
                if seen.insert(&link.watched.id) {
                    links.push((link.clone(), snapshot.holds_lease));
                }
            }
        }
        links
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<DeviceName, Option<Arc<Snapshot>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn if_fresh(snapshot: &Option<Arc<Snapshot>>) -> Option<Arc<Snapshot>> {
    snapshot
        .clone()
        .filter(|snapshot| snapshot.read_at.elapsed() < snapshot.valid_for)
}
