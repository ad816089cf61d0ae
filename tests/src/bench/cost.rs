//! The memory and the processor time that processes use, with their children, as /proc tells it.

use std::{
    fs,
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::JoinHandle,
    time::Duration,
};

/// /proc counts in hundredths of a second on every architecture.
const TICKS_A_SECOND: f64 = 100.0;

pub struct PeakMemory(Sender<()>, JoinHandle<f64>);

impl PeakMemory {
    /// Samples each second, as the peers' harness does.
    pub fn watch(roots: Vec<u32>) -> Self {
        let (stop, stopped) = channel();
        let sample = move || {
            let mut peak = 0f64;
            while stopped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(
                    family(&roots)
                        .into_iter()
                        .map(|id| mib(id, "smaps_rollup", "Pss:"))
                        .sum(),
                );
            }
            peak
        };
        Self(stop, std::thread::spawn(sample))
    }

    pub fn mib(self) -> f64 {
        drop(self.0);
        self.1.join().unwrap()
    }
}

/// The most that one process has ever had resident.
pub fn highest_mib(id: u32) -> f64 {
    mib(id, "status", "VmHWM:")
}

/// Processor time in seconds. It includes the children that have ended.
pub fn of_each(roots: &[u32]) -> Vec<f64> {
    let ticks = |id| {
        stat(id)
            .iter()
            .skip(11)
            .take(4)
            .map(|field| field.parse::<f64>().unwrap())
            .sum::<f64>()
    };
    roots
        .iter()
        .map(|root| family(&[*root]).into_iter().map(ticks).sum::<f64>() / TICKS_A_SECOND)
        .collect()
}

/// What each has used since `before`, times `scale`.
pub fn since(before: Vec<f64>, roots: &[u32], scale: f64) -> Vec<f64> {
    of_each(roots)
        .into_iter()
        .zip(before)
        .map(|(now, before)| (now - before) * scale)
        .collect()
}

fn family(roots: &[u32]) -> Vec<u32> {
    let all = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parent = |id| stat(id).get(1).and_then(|field| field.parse::<u32>().ok());
    all.filter(|id| roots.contains(id) || parent(*id).is_some_and(|parent| roots.contains(&parent)))
        .collect()
}

/// The fields after the name, or none if the process is gone.
fn stat(id: u32) -> Vec<String> {
    let text = fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
    text.rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}

fn mib(id: u32, file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default();
    let kib = text.lines().find_map(|line| {
        line.strip_prefix(label)?
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()
    });
    kib.unwrap_or_default() / 1024.0
}
