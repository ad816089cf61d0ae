//! `trunkline apply`: brings the API in line with a config file.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use trunkline_config_file::{
    load_against,
    merge::Authority,
    plan::{Plan, Prune, Scope},
    push::{News, Push},
};
use trunkline_domain::{inventory::Inventory, listed};
use trunkline_wire::migration::MirrorRequest;

use super::{connect::Connection, output};

/// A long run reports its progress this many times.
const REPORTS: usize = 50;

#[derive(clap::Args)]
pub struct Apply {
    /// Such as config.yaml. It is checked against the API's inventory
    #[arg(long, short)]
    file: PathBuf,
    /// Also deletes what the file once listed and no longer does
    #[arg(long)]
    prune: bool,
    /// Lets the file win where both it and someone else have changed a field
    #[arg(long)]
    overwrite: bool,
    /// Shows the plan, and changes nothing
    #[arg(long)]
    dry_run: bool,
    /// The devices have this file already: records it without a deploy, for an agent to take over later
    #[arg(long)]
    mirror: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Apply {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.connection.open()?;
        let inventory: Inventory = api.get("/inventory/v1/document").await?;
        let file = load_against(&self.file, &inventory)?;
        let prune = Prune {
            scope: if self.prune {
                Scope::ListedFolders
            } else {
                Scope::Nothing
            },
            networks: true,
        };
        // From here on, a server's restart or its rate limit is worth waiting out.
        let api = api.with_timeouts(Duration::from_secs(60), Duration::from_secs(60));
        let last_said = Mutex::default();
        let tell = |news: News| {
            tell(
                news,
                &mut last_said.lock().unwrap_or_else(PoisonError::into_inner),
            )
        };
        let authority = match (self.mirror, self.overwrite) {
            (true, _) => Authority::Mirror,
            (false, true) => Authority::Overwrite,
            (false, false) => Authority::Shared,
        };
        let push = Push {
            api: &api,
            file: &file,
            inventory: &inventory,
            prune,
            authority,
            patience: Duration::MAX,
            tell: &tell,
        };
        if self.dry_run {
            output::raw(shown(&push.plan().await?).as_bytes())?;
            eprintln!("This is what would happen. Nothing was changed.");
            return Ok(());
        }
        if self.mirror {
            // A file that does not fit must not stop the clusters.
            push.plan().await?;
            let request = MirrorRequest {
                installation_id: file.estate.installation.clone(),
                epoch: None,
            };
            for cluster in inventory.clusters() {
                api.mirror(&cluster.id, &request).await?;
            }
        }
        let is_like_the_file = push.run().await?.left_alone.is_empty();
        eprintln!(
            "The API has the {}.",
            if is_like_the_file {
                "file"
            } else {
                "file's changes"
            }
        );
        Ok(())
    }
}

fn tell(news: News, last_said: &mut String) {
    match news {
        News::Planned(plan) => drop(output::raw(shown(plan).as_bytes())),
        News::Ended(step, Err(cause), number, total) => {
            eprintln!("[{number}/{total}] {step} FAILED: {}", output::plain(cause))
        }
        News::Ended(step, Ok(()), number, total)
            if number % total.div_ceil(REPORTS) == 0 || number == total =>
        {
            eprintln!("[{number}/{total}] {step}")
        }
        News::Ended(..) => {}
        News::Waiting(operation, reason) => {
            // Many operations wait for the same thing, each with a version and a time of its own.
            let gist = reason.replace(|c: char| c.is_ascii_digit(), "");
            if std::mem::replace(last_said, gist) != *last_said {
                eprintln!(
                    "operation {operation} is waiting for {}",
                    output::plain(reason)
                );
            }
        }
    }
}

fn shown(plan: &Plan) -> String {
    let mut text = String::new();
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    for step in plan.steps() {
        text += &format!("{step}\n");
        text.extend(
            step.details
                .iter()
                .map(|detail| format!("    {}\n", output::plain(detail))),
        );
        *counts.entry(step.verb()).or_default() += 1;
    }
    if !plan.left_alone.is_empty() {
        text +=
            "Changed by someone else since this file was applied or exported, and left as it is:\n";
        text.extend(
            plan.left_alone
                .iter()
                .map(|line| format!("    {}\n", output::plain(line))),
        );
    }
    if !plan.foreign.is_empty() {
        text += &format!(
            "Not from this file, and left as it is: {}.\n",
            listed(&plan.foreign)
        );
    }
    if !plan.kept.is_empty() {
        text += &format!(
            "Not in the file, and kept without --prune: {}.\n",
            listed(&plan.kept)
        );
    }
    if counts.is_empty() {
        return text + "Nothing to change.\n";
    }
    text + &format!(
        "Plan: {}.\n",
        listed(
            counts
                .iter()
                .map(|(verb, count)| format!("{count} to {verb}"))
        )
    )
}
