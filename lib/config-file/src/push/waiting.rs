//! Waits for operations, for as long as some of them keep ending.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;
use trunkline_client::Error;
use trunkline_wire::operation::Operation;

use super::{Push, PushProgress};
use crate::LiveState;

/// Each time that an operation has kept the push waiting for this long, the reason is reported.
const REPORT_INTERVAL: Duration = Duration::from_secs(3);

/// A timeout that several waits share. It starts afresh whenever one of their operations ends.
pub struct IdleTimer {
    timeout: Duration,
    last_progress: Mutex<Instant>,
}

impl Push<'_> {
    /// Waits for the operations that hold resources in the file's folders, such as those that an
    /// interrupted run has left behind. Returns the API's state, and a message for each resource
    /// that is still held at the timeout.
    pub(super) async fn wait_for_held_resources(&self) -> Result<(LiveState, Vec<String>), Error> {
        let timer = IdleTimer::start(self.idle_timeout);
        let listed_folders = self.file.estate.folder_paths();
        loop {
            let live = self.read_live().await?;
            let mut held = Vec::new();
            for (id, (_, operation)) in &live.held {
                let folder = live.estate.folder_path_of(&live.estate.resources[id]);
                if listed_folders.contains(&folder) {
                    held.push((live.estate.label(id), operation.to_string()));
                }
            }
            if held.is_empty() || timer.time_left().is_zero() {
                let message = |(label, operation)| {
                    format!("{label} is held by operation {operation}. Wait for it, or cancel it.")
                };
                return Ok((live, held.into_iter().map(message).collect()));
            }
            for (_, operation) in held {
                self.wait_for_operation(&operation, &timer).await?;
            }
        }
    }

    /// Returns the operation when it is done, or as it stands when the timer runs out.
    pub(super) async fn wait_for_operation(
        &self,
        id: &str,
        timer: &IdleTimer,
    ) -> Result<Operation, Error> {
        loop {
            let poll_timeout = timer.time_left().min(REPORT_INTERVAL);
            let operation = self.api.wait(id, poll_timeout).await?;
            if operation.done {
                timer.restart();
                return Ok(operation);
            }
            if timer.time_left().is_zero() {
                return Ok(operation);
            }
            let steps = self.api.steps(id).await?;
            (self.on_progress)(PushProgress::Waiting(id, &steps.waiting_for));
        }
    }
}

impl IdleTimer {
    pub fn start(timeout: Duration) -> Self {
        Self {
            timeout,
            last_progress: Mutex::new(Instant::now()),
        }
    }

    fn restart(&self) {
        *self.lock() = Instant::now();
    }

    fn time_left(&self) -> Duration {
        self.timeout.saturating_sub(self.lock().elapsed())
    }

    fn lock(&self) -> MutexGuard<'_, Instant> {
        self.last_progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
