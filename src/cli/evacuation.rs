//! Evacuates a device: shows the plan, asks, and then orders the moves.

use anyhow::ensure;
use serde_json::Value;
use trunkline_client::Client;

use super::{lists, output::Format, removals, request::Request};

const COLUMNS: &str = "ID=trunkConnectionId NAME=name FROM=fromDeviceName PORTS=fromPortNames
    TO=toDeviceName NEW-PORTS=toPortNames OPERATION=operationId ERROR=error";

/// Fails if any trunk stays, so that a script does not go on to unplug the device.
pub async fn run(
    api: &Client,
    request: &Request,
    dry_run: bool,
    is_confirmed: bool,
    format: Format,
) -> anyhow::Result<()> {
    let show = async |is_plan| {
        let reply = request.send(api, is_plan).await?;
        let moves: Vec<Value> = reply["moves"].as_array().cloned().unwrap_or_default();
        lists::print(api, &moves, COLUMNS, format).await?;
        anyhow::Ok(moves)
    };
    if !dry_run && !is_confirmed {
        if show(true).await?.is_empty() {
            return Ok(());
        }
        removals::confirm_plan("Carry this plan out?")?;
    }
    let moves = show(dry_run).await?;
    let staying = moves.iter().filter(|it| it["error"].is_string()).count();
    ensure!(
        staying == 0,
        "{staying} of {} trunks cannot be moved",
        moves.len()
    );
    Ok(())
}
