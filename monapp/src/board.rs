//! The last reading of each device.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use trunkline_domain::{
    Time,
    id::DeviceName,
    telemetry::{Reading, Traffic, Watched},
};

/// A device that could not be read has `None`.
#[derive(Default)]
pub struct Board(Mutex<BTreeMap<DeviceName, Option<Arc<Sweep>>>>);

/// All that one poll found on one device.
pub struct Sweep {
    pub links: Vec<Arc<Link>>,
    pub read_at: Instant,
    /// After that, the links' state is unknown.
    pub valid_for: Duration,
    pub leased: bool,
}

pub struct Link {
    pub watched: Watched,
    pub reading: Reading,
    pub traffic: Option<Traffic>,
    pub read_at: Time,
}

impl Board {
    pub fn post(&self, device: &DeviceName, sweep: Option<Arc<Sweep>>) {
        self.lock().insert(device.clone(), sweep);
    }

    pub fn keep_only(&self, devices: &[DeviceName]) {
        self.lock().retain(|device, _| devices.contains(device));
    }

    pub fn forget(&self, device: &DeviceName) {
        self.lock().remove(device);
    }

    pub fn sweep(&self, device: &DeviceName) -> Option<Arc<Sweep>> {
        self.lock().get(device).and_then(fresh)
    }

    pub fn sweeps(&self) -> Vec<(DeviceName, Option<Arc<Sweep>>)> {
        self.lock()
            .iter()
            .map(|(device, sweep)| (device.clone(), fresh(sweep)))
            .collect()
    }

    /// Each link once, with whether this monapp speaks for it. One that has just moved may be in two sweeps.
    pub fn links(&self) -> Vec<(Arc<Link>, bool)> {
        let mut sweeps: Vec<_> = self.lock().values().filter_map(fresh).collect();
        sweeps.sort_by_key(|sweep| std::cmp::Reverse(sweep.read_at));
        let mut seen = HashSet::new();
        let links = sweeps
            .iter()
            .flat_map(|sweep| sweep.links.iter().map(|link| (link, sweep.leased)));
        links
            .filter(|(link, _)| seen.insert(&link.watched.id))
            .map(|(link, leased)| (link.clone(), leased))
            .collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<DeviceName, Option<Arc<Sweep>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fresh(sweep: &Option<Arc<Sweep>>) -> Option<Arc<Sweep>> {
    sweep
        .clone()
        .filter(|sweep| sweep.read_at.elapsed() < sweep.valid_for)
}
