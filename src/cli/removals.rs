//! Asks the user before a request that replaces a part of the inventory removes anything from it.

use std::io::{IsTerminal, Write};

use anyhow::ensure;
use trunkline_client::Client;
use trunkline_wire::inventory::InventoryEdit;

use super::{output, request::Request};

const ACCEPT_OUTAGE: &str = "acceptOutage";
const ACCEPT_REMOVAL: &str = "acceptRemoval";

/// Fails unless the request removes nothing, or the user agrees to all that it removes. A dry run
/// of the request shows what that is. The request's `acceptRemoval` is left set as the real call
/// needs.
pub async fn confirm(api: &Client, request: &mut Request, dry_run: bool) -> anyhow::Result<()> {
    if request.is_set(ACCEPT_OUTAGE) || request.is_set(ACCEPT_REMOVAL) {
        return Ok(());
    }
    request.set(ACCEPT_REMOVAL, true);
    if dry_run {
        return Ok(());
    }
    let InventoryEdit { removed, .. } = serde_json::from_value(request.send(api, true).await?)?;
    if removed.is_empty() {
        request.set(ACCEPT_REMOVAL, false);
        return Ok(());
    }
    let list: String = removed
        .iter()
        .map(|path| format!("\n  {}", output::escape(path)))
        .collect();
    ensure!(
        std::io::stdin().is_terminal(),
        "nothing was changed; check that the file is whole, and add --yes to remove these from the inventory:{list}"
    );
    eprintln!("This removes from the inventory:{list}");
    ask("Remove these?")
}

/// Fails unless the user at the terminal says yes.
fn ask(question: &str) -> anyhow::Result<()> {
    eprint!("{question} [y/N] ");
    std::io::stderr().flush()?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        "nothing was changed"
    );
    Ok(())
}

/// Asks whether to carry out the plan that has just been printed.
pub fn confirm_plan(question: &str) -> anyhow::Result<()> {
    ensure!(
        std::io::stdin().is_terminal(),
        "nothing was changed; add --yes to carry this plan out"
    );
    ask(question)
}
