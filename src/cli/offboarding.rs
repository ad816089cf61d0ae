//! Offboards an organization: shows what it has, asks, and then deletes it.

use anyhow::ensure;
use serde_json::Value;
use trunkline_client::Client;

use super::{lists, output::Format, removals, request::Request};

const COLUMNS: &str =
    "KIND=kind ID=id NAME=name PROTECTED=deletionProtection OPERATION=operationId ERROR=error";

/// Fails unless the organization is gone, so that a script does not take it for done.
pub async fn run(
    api: &Client,
    mut request: Request,
    dry_run: bool,
    is_confirmed: bool,
    format: Format,
) -> anyhow::Result<()> {
    request.set("timeout", "4m");
    let remaining = |reply: Value| reply["remaining"].as_array().cloned().unwrap_or_default();
    if dry_run || !is_confirmed {
        let plan = remaining(request.send(api, true).await?);
        lists::print(api, &plan, COLUMNS, format).await?;
        if dry_run {
            return Ok(());
        }
        removals::confirm_plan("Delete all this?")?;
    }
    let left = remaining(request.send(api, false).await?);
    if left.is_empty() {
        eprintln!("The organization is gone. Its statements and its audit trail stay.");
    } else {
        lists::print(api, &left, COLUMNS, format).await?;
    }
    ensure!(
        left.is_empty(),
        "these are left; the server goes on, and running this again retries what has failed"
    );
    Ok(())
}
