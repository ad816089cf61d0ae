//! Shows an operation's steps as they end, and what the operation is waiting for.

use std::time::Duration;

use serde_json::Value;
use trunkline_client::{Client, Result};
use trunkline_wire::operation::{Operation, Step};

const MAX_POLL_TIMEOUT: Duration = Duration::from_secs(1);

/// Calls `print_line` with each line of progress. Returns the operation once it is done, even if it
/// has failed.
pub async fn follow(
    api: &Client,
    mut operation: Operation,
    print_line: impl Fn(String),
) -> Result<Operation> {
    let mut printed_steps = 0;
    let mut printed_reason = String::new();
    let mut timeout = Duration::from_millis(50);
    loop {
        operation = api.wait(&operation.id, timeout).await?;
        let progress = api.steps(&operation.id).await?;
        let newly_finished = progress
            .steps
            .iter()
            .skip(printed_steps)
            .take_while(|step| step.finished_at.is_some());
        for step in newly_finished {
            let state = step.state.to_lowercase();
            let line = format!("  {state:<9} {:<18} {}", step.name, summary(step));
            print_line(line.trim_end().to_owned());
            printed_steps += 1;
        }
        if operation.done {
            if !progress.device_error.is_empty() {
                print_line(format!("            {}", progress.device_error));
            }
            if !progress.pending_devices.is_empty() {
                let devices = progress.pending_devices.join(", ");
                print_line(format!("            the change has yet to reach {devices}"));
            }
            return Ok(operation);
        }
        // A sentence that differs from the last one only in its "for 12 s" is not printed again.
        let reason = progress
            .waiting_for
            .rsplit_once(" for ")
            .map_or(&*progress.waiting_for, |(reason, _)| reason);
        // Every operation waits briefly for a worker, so that is printed only if it lasts.
        let is_brief_wait = reason.starts_with("a worker") && timeout < MAX_POLL_TIMEOUT;
        if reason != printed_reason && !reason.is_empty() && !is_brief_wait {
            printed_reason = reason.to_owned();
            print_line(format!("            waiting for {}", progress.waiting_for));
        }
        timeout = (timeout * 2).min(MAX_POLL_TIMEOUT);
    }
}

/// Lists the ports that a step chose, the pool values that it took and the versions that it
/// published.
fn summary(step: &Step) -> String {
    let output = step.output.clone().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let items = |key: &str| output[key].as_array().into_iter().flatten();
    let ports = items("ports").map(|port| format!("{} on {}", text(port), text(&output["device"])));
    // Ports are left out here, because the line for `schedule_port` has already shown them.
    let pool_values = items("took")
        .filter(|value| value["kind"] != "PORT")
        .map(|value| format!("{} {}", text(&value["kind"]), text(&value["value"])));
    let versions = items("versions").map(|version| {
        format!(
            "version {} on {}",
            text(&version["version"]),
            text(&version["clusterId"])
        )
    });
    ports
        .chain(pool_values)
        .chain(versions)
        .collect::<Vec<_>>()
        .join(", ")
}
