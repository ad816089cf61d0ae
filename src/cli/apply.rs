//! The command `trunkline apply`, which brings the API in line with a config file.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use serde_json::{Value, json};
use trunkline_client::Client;
use trunkline_config_file::{
    load_against,
    merge::Authority,
    plan::{Plan, Prune, Scope},
    push::{Push, PushProgress},
};
use trunkline_domain::{inventory::Inventory, listed};
use trunkline_wire::migration::MirrorRequest;

use super::{
    connect::ApiOptions,
    failure::Failure,
    output::{self, Format, OutputOption},
};

/// A long run prints about this many of its successful steps. Every failed step is printed.
const MAX_PROGRESS_LINES: usize = 50;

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
    /// Checks the plan and shows it, but changes nothing
    #[arg(long)]
    dry_run: bool,
    /// The devices have this file already: records it without a deploy, for an agent to take over later
    #[arg(long)]
    mirror: bool,
    #[command(flatten)]
    api: ApiOptions,
    #[command(flatten)]
    output: OutputOption,
}

/// Prints a run's plan and its progress.
struct Reporter {
    format: Format,
    /// Whether a round has begun, so that steps may have been sent.
    has_begun: bool,
    /// What the last slow operation waited for, without the digits.
    last_wait_reason: String,
}

impl Apply {
    pub async fn run(self) -> anyhow::Result<()> {
        let command = async |api: &Client| self.apply(api).await;
        self.api.run(self.output.format, None, command).await
    }

    async fn apply(&self, api: &Client) -> anyhow::Result<()> {
        let format = self.output.format;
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
        // From here on, the command waits out a server's restart or its rate limit.
        let api = api.with_timeouts(Duration::from_secs(60), Duration::from_secs(60));
        let reporter = Mutex::new(Reporter {
            format,
            has_begun: false,
            last_wait_reason: String::new(),
        });
        let on_progress = |news: PushProgress| {
            let mut reporter = reporter.lock().unwrap_or_else(PoisonError::into_inner);
            reporter.report(news)
        };
        let authority = if self.mirror {
            Authority::Mirror
        } else if self.overwrite {
            Authority::Overwrite
        } else {
            Authority::Shared
        };
        let push = Push {
            api: &api,
            file: &file,
            inventory: &inventory,
            prune,
            authority,
            idle_timeout: Duration::MAX,
            on_progress: &on_progress,
        };
        if self.dry_run {
            print_plan(&push.plan().await?, format)?;
            eprintln!("This is what would happen. Nothing was changed.");
            return Ok(());
        }
        let result = if self.mirror {
            // Mirroring stops the API's deploys on the clusters. Planning first keeps a file that
            // cannot be applied from doing that.
            push.plan().await?;
            let request = MirrorRequest {
                installation_id: file.estate.installation.clone(),
                epoch: None,
            };
            for cluster in inventory.clusters() {
                api.mirror(&cluster.id, &request).await?;
            }
            push.run().await
        } else {
            push.check_and_run().await
        };
        let reporter = reporter
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        let last_plan = match result {
            Err(error) if reporter.has_begun || self.mirror => {
                return Err(Failure::from(anyhow::Error::from(error))
                    .after_changes()
                    .into());
            }
            result => result?,
        };
        if last_plan.left_alone.is_empty() {
            format.print_progress("The API has the file.");
        } else {
            format.print_progress("The API has the file's changes.");
        }
        Ok(())
    }
}

impl Reporter {
    fn report(&mut self, news: PushProgress) {
        let format = self.format;
        match news {
            // JSON is one document, so it leaves out the plans of the rounds that repeat steps.
            PushProgress::Planned(_) if format == Format::Json && self.has_begun => {}
            PushProgress::Planned(plan) => {
                self.has_begun = true;
                let _ = print_plan(plan, format);
            }
            PushProgress::Ended(step, Err(cause), number, total) => {
                format.print_progress(&format!("[{number}/{total}] {step} FAILED: {cause}"))
            }
            PushProgress::Ended(step, Ok(()), number, total)
                if number % total.div_ceil(MAX_PROGRESS_LINES) == 0 || number == total =>
            {
                format.print_progress(&format!("[{number}/{total}] {step}"))
            }
            PushProgress::Ended(..) => {}
            PushProgress::Waiting(operation, reason) => {
                // Many operations wait for the same thing, each with a version and a time of its
                // own. So a reason is printed only if it differs from the last in more than its
                // digits.
                let without_digits = reason.replace(|c: char| c.is_ascii_digit(), "");
                if without_digits != self.last_wait_reason {
                    self.last_wait_reason = without_digits;
                    format
                        .print_progress(&format!("operation {operation} is waiting for {reason}"));
                }
            }
        }
    }
}

fn print_plan(plan: &Plan, format: Format) -> anyhow::Result<()> {
    if format == Format::Table {
        return output::print(&describe(plan));
    }
    let steps: Value = plan
        .steps()
        .map(|step| json!({"verb": step.verb(), "subject": step.subject, "details": step.details}))
        .collect();
    let plan = json!({
        "steps": steps,
        "leftAlone": plan.left_alone,
        "notFromThisFile": plan.foreign,
        "keptWithoutPrune": plan.kept,
    });
    output::print_object(&plan, format)
}

fn describe(plan: &Plan) -> String {
    let mut text = String::new();
    let mut counts = BTreeMap::<_, usize>::new();
    for step in plan.steps() {
        text += &format!("{step}\n");
        text.extend(
            step.details
                .iter()
                .map(|detail| format!("    {}\n", output::escape(detail))),
        );
        *counts.entry(step.verb()).or_default() += 1;
    }
    if !plan.left_alone.is_empty() {
        text +=
            "Changed by someone else since this file was applied or exported, and left as it is:\n";
        text.extend(
            plan.left_alone
                .iter()
                .map(|line| format!("    {}\n", output::escape(line))),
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
    let totals = counts
        .iter()
        .map(|(verb, count)| format!("{count} to {verb}"));
    text + &format!("Plan: {}.\n", listed(totals))
}
