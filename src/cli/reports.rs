//! Replies that read badly as they come, told in a few lines.

use serde_json::{Value, json};
use trunkline_client::Client;
use trunkline_wire::{diff, operation::Operation};

use super::output::{outlined, plain, tabled};

pub const OPERATIONS: &str =
    "ID=id CREATED=createdAt BY=createdBy WHAT=description RESOURCE=resource STATE=state";
/// Each takes a request of its own.
const MOST_EXPLAINED: usize = 50;

/// Adds what each is about, and how it ended or why it has not.
pub async fn explain_operations(api: &Client, rows: &mut [Value]) -> anyhow::Result<()> {
    let mut explained = 0..MOST_EXPLAINED;
    for row in rows {
        let operation: Operation = serde_json::from_value(row.clone())?;
        row["resource"] = operation.resource_id().into();
        row["state"] = match &operation.error {
            _ if !operation.done && explained.next().is_some() => {
                Some(api.steps(&operation.id).await?.waiting_for)
                    .filter(|it| !it.is_empty())
                    .map_or("done".into(), |it| format!("waits for {it}"))
            }
            _ if !operation.done => "unfinished".to_owned(),
            Some(error) => error
                .reason()
                .map_or("failed".to_owned(), |reason| reason.to_string()),
            None => "succeeded".to_owned(),
        }
        .into();
    }
    Ok(())
}

pub fn steps(steps: &Value) -> String {
    let why = outlined(
        &json!({"waitingFor": steps["waitingFor"], "deviceError": steps["deviceError"], "pendingDevices": steps["pendingDevices"]}),
    );
    let columns =
        "STEP=name STATE=state ATTEMPTS=attempts FINISHED=finishedAt ERRORS=errors.message";
    why + &tabled(items(&steps["steps"]), columns)
}

/// With only the newest of its rates.
pub fn health(health: &Value) -> String {
    let mut short = health.clone();
    short["traffic"] = items(&health["traffic"])
        .last()
        .cloned()
        .unwrap_or_default();
    outlined(&short)
}

pub fn routes(seen: &Value) -> String {
    let rest = json!({"readAt": seen["readAt"], "neighbors": seen["neighbors"], "unavailable": seen["routesUnavailable"], "truncated": seen["truncated"]});
    let list = |side| {
        format!(
            "\n{side}:\n{}",
            tabled(
                items(&seen[side]),
                "PREFIX=prefix NEXT-HOP=nextHop AS-PATH=asPath COMMUNITIES=communities"
            )
        )
    };
    outlined(&rest) + &list("received") + &list("advertised")
}

pub fn letter(letter: &Value) -> String {
    lines(&letter["text"])
}

pub fn customer_config(answer: &Value) -> String {
    if let Some(placeholder) = answer["keyPlaceholder"].as_str() {
        eprintln!("Put the BGP key in place of {}.", plain(placeholder));
    }
    lines(&answer["config"])
}

/// The resource as it would be, and what would change on the devices.
pub fn rehearsal(operation: &Value) -> String {
    let mut text = outlined(&json!({"result": operation["response"]}));
    for change in items(&operation["configChanges"]) {
        let [piece, cluster] =
            ["piece", "clusterId"].map(|field| change[field].as_str().unwrap_or_default());
        text += &format!("{} on {}:\n", plain(piece), plain(cluster));
        for line in diff::lines(&change["before"], &change["after"]) {
            text += &format!(
                "  {} {}: {}\n",
                if line.added { '+' } else { '-' },
                plain(&line.field),
                plain(&line.value)
            );
        }
    }
    text
}

fn lines(text: &Value) -> String {
    text.as_str()
        .unwrap_or_default()
        .lines()
        .map(|line| plain(line) + "\n")
        .collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}
