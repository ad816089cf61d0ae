//! Turns into short text the replies that would be hard to read as a plain outline or table.

use serde_json::{Value, json};
use trunkline_client::Client;
use trunkline_wire::{diff, operation::Operation};

use super::output::{escape, outline, table};

pub const OPERATION_COLUMNS: &str =
    "ID=id CREATED=createdAt BY=createdBy WHAT=description RESOURCE=resource STATE=state";
/// Finding out what an operation waits for takes a request, so a list does that for only so many.
const MAX_WAIT_LOOKUPS: usize = 50;

/// Adds two fields to each operation: `resource`, and `state`, which says how the operation ended
/// or what it is waiting for.
pub async fn add_operation_columns(api: &Client, rows: &mut [Value]) -> anyhow::Result<()> {
    let mut lookups = 0;
    for row in rows {
        let operation: Operation = serde_json::from_value(row.clone())?;
        let state = if operation.done {
            match &operation.error {
                Some(error) => error
                    .reason()
                    .map_or("failed".to_owned(), |reason| reason.to_string()),
                None => "succeeded".to_owned(),
            }
        } else if lookups < MAX_WAIT_LOOKUPS {
            lookups += 1;
            let waiting_for = api.steps(&operation.id).await?.waiting_for;
            if waiting_for.is_empty() {
                "done".to_owned()
            } else {
                format!("waits for {waiting_for}")
            }
        } else {
            "unfinished".to_owned()
        };
        row["resource"] = operation.resource_id().into();
        row["state"] = state.into();
    }
    Ok(())
}

/// Shows what an operation is waiting for, and then a table of its steps.
pub fn steps(reply: &Value) -> String {
    let status = json!({
        "waitingFor": reply["waitingFor"],
        "deviceError": reply["deviceError"],
        "pendingDevices": reply["pendingDevices"],
    });
    let columns =
        "STEP=name STATE=state ATTEMPTS=attempts FINISHED=finishedAt ERRORS=errors.message";
    outline(&status) + &table(items(&reply["steps"]), columns)
}

/// Shows a link's health, with only the newest of its traffic rates.
pub fn health(reply: &Value) -> String {
    let mut health = reply.clone();
    health["traffic"] = items(&reply["traffic"]).last().cloned().unwrap_or_default();
    outline(&health)
}

/// Shows the looking glass's reply, with a table of routes for each direction.
pub fn routes(reply: &Value) -> String {
    let header = json!({
        "readAt": reply["readAt"],
        "neighbors": reply["neighbors"],
        "unavailable": reply["routesUnavailable"],
        "truncated": reply["truncated"],
    });
    let columns = "PREFIX=prefix NEXT-HOP=nextHop AS-PATH=asPath COMMUNITIES=communities";
    let section = |direction| {
        let routes = table(items(&reply[direction]), columns);
        format!("\n{direction}:\n{routes}")
    };
    outline(&header) + &section("received") + &section("advertised")
}

/// Shows whether a maintenance may begin, and a table of its connections.
pub fn readiness(reply: &Value) -> String {
    let verdict = json!({"ready": reply["ready"], "summary": reply["summary"]});
    let columns = "CONNECTION=connectionId STATE=state REASON=reason";
    outline(&verdict) + &table_unless_empty(&reply["connections"], columns)
}

/// Shows whether a maintenance has left its links as they were, and a table of the differences.
pub fn comparison(reply: &Value) -> String {
    let verdict = json!({"clean": reply["clean"], "baselineAt": reply["baselineAt"]});
    let columns = "LINK=resourceId WHAT=what BEFORE=before NOW=now";
    outline(&verdict) + &table_unless_empty(&reply["differences"], columns)
}

/// Shows the text of a letter of authorization.
pub fn letter(reply: &Value) -> String {
    escaped_lines(&reply["text"])
}

/// Shows the config for a tenant's router. If it has a placeholder for the BGP key, a note on
/// standard error says so.
pub fn customer_config(reply: &Value) -> String {
    if let Some(placeholder) = reply["keyPlaceholder"].as_str() {
        eprintln!("Put the BGP key in place of {}.", escape(placeholder));
    }
    escaped_lines(&reply["config"])
}

/// Shows the resource as the operation would leave it, and what would change on the devices.
pub fn dry_run(operation: &Value) -> String {
    let mut text = outline(&json!({"result": operation["response"]}));
    if let Some(cost) = operation.get("cost") {
        text += &outline(&json!({"cost": cost}));
    }
    for change in items(&operation["configChanges"]) {
        let piece = change["piece"].as_str().unwrap_or_default();
        let cluster = change["clusterId"].as_str().unwrap_or_default();
        text += &format!("{} on {}:\n", escape(piece), escape(cluster));
        for line in diff::lines(&change["before"], &change["after"]) {
            let sign = if line.added { '+' } else { '-' };
            text += &format!(
                "  {sign} {}: {}\n",
                escape(&line.field),
                escape(&line.value)
            );
        }
    }
    text
}

fn table_unless_empty(list: &Value, columns: &str) -> String {
    match items(list) {
        [] => String::new(),
        rows => table(rows, columns),
    }
}

fn escaped_lines(text: &Value) -> String {
    text.as_str()
        .unwrap_or_default()
        .lines()
        .map(|line| escape(line) + "\n")
        .collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}
