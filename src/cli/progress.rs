//! Shows an operation's steps as they end, and what it waits for.

use std::time::Duration;

use serde_json::Value;
use trunkline_client::{Client, Result};
use trunkline_wire::operation::{Operation, Step};

/// Returns the operation once it is done, also if it has failed.
pub async fn follow(
    api: &Client,
    mut operation: Operation,
    say: impl Fn(String),
) -> Result<Operation> {
    let mut shown = 0;
    let mut said = String::new();
    let mut pause = Duration::from_millis(50);
    loop {
        operation = api.wait(&operation.id, pause).await?;
        let progress = api.steps(&operation.id).await?;
        for step in progress
            .steps
            .iter()
            .skip(shown)
            .take_while(|step| step.finished_at.is_some())
        {
            say(format!(
                "  {:<9} {:<18} {}",
                step.state.to_lowercase(),
                step.name,
                summary(step)
            )
            .trim_end()
            .to_owned());
            shown += 1;
        }
        if operation.done {
            if !progress.device_error.is_empty() {
                say(format!("            {}", progress.device_error));
            }
            if !progress.pending_devices.is_empty() {
                say(format!(
                    "            the change has yet to reach {}",
                    progress.pending_devices.join(", ")
                ));
            }
            return Ok(operation);
        }
        // A sentence that differs only in its "for 12 s" is no news.
        let gist = progress
            .waiting_for
            .rsplit_once(" for ")
            .map_or(&*progress.waiting_for, |(gist, _)| gist);
        if gist != said
            && !gist.is_empty()
            && (!gist.starts_with("a worker") || pause >= Duration::from_secs(1))
        {
            said = gist.to_owned();
            say(format!("            waiting for {}", progress.waiting_for));
        }
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}

fn summary(step: &Step) -> String {
    let output = step.output.clone().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let items = |key: &str| output[key].as_array().into_iter().flatten();
    let ports = items("ports").map(|port| format!("{} on {}", text(port), text(&output["device"])));
    // `schedule_port` has shown the ports.
    let took = items("took").filter(|value| value["kind"] != "PORT");
    let took = took.map(|value| format!("{} {}", text(&value["kind"]), text(&value["value"])));
    let versions = items("versions").map(|version| {
        format!(
            "version {} on {}",
            text(&version["version"]),
            text(&version["clusterId"])
        )
    });
    ports
        .chain(took)
        .chain(versions)
        .collect::<Vec<_>>()
        .join(", ")
}
