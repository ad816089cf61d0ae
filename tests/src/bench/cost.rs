//! Reads from /proc how much memory and processor time processes use, with their children.

use std::{
    fs,
    sync::mpsc::{RecvTimeoutError, Sender, channel},
    thread::JoinHandle,
    time::Duration,
};

/// /proc counts in hundredths of a second on every architecture.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct PeakMemory {
    /// Dropping this stops the sampler.
    stop: Sender<()>,
    sampler: JoinHandle<f64>,
}

impl PeakMemory {
    /// Samples the total PSS of these processes and their children once a second, as the peers'
    /// harness does.
    pub fn watch(roots: Vec<u32>) -> Self {
        let (stop, stopped) = channel();
        let sample = move || {
            let mut peak = 0f64;
            while stopped.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(
                    with_children(&roots)
                        .into_iter()
                        .map(|id| mib(id, "smaps_rollup", "Pss:"))
                        .sum(),
                );
            }
            peak
        };
        Self {
            stop,
            sampler: std::thread::spawn(sample),
        }
    }

    pub fn mib(self) -> f64 {
        drop(self.stop);
        self.sampler.join().unwrap()
    }
}

/// Returns the peak resident memory of one process since it started.
pub fn peak_resident_mib(id: u32) -> f64 {
    mib(id, "status", "VmHWM:")
}

/// Returns the processor time of each process and its children, in seconds. Children that have
/// ended count too.
pub fn cpu_seconds(roots: &[u32]) -> Vec<f64> {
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
        .map(|root| with_children(&[*root]).into_iter().map(ticks).sum::<f64>() / TICKS_PER_SECOND)
        .collect()
}

/// Returns the processor time that each process has used since `before`, multiplied by `scale`.
pub fn cpu_seconds_since(before: Vec<f64>, roots: &[u32], scale: f64) -> Vec<f64> {
    cpu_seconds(roots)
        .into_iter()
        .zip(before)
        .map(|(now, before)| (now - before) * scale)
        .collect()
}

fn with_children(roots: &[u32]) -> Vec<u32> {
    let all = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parent = |id| stat(id).get(1).and_then(|field| field.parse::<u32>().ok());
    all.filter(|id| roots.contains(id) || parent(*id).is_some_and(|parent| roots.contains(&parent)))
        .collect()
}

/// Returns the fields of `/proc/ID/stat` that follow the process's name, or no fields if the
/// process is gone.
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
