//! Brings the API in line with a file, through the API's public routes.
//!
//! Each run plans from what the API has at that moment, and the API also stores what was last
//! applied. So a run keeps no state of its own, and may be stopped at any point.

mod baseline;
mod round;
mod waiting;

use std::time::Duration;

use trunkline_client::{Client, Error};
use trunkline_domain::inventory::Inventory;

use crate::{
    LiveState, WantedState,
    merge::Authority,
    plan::{self, Conflicts, Plan, Prune, Step},
    preflight,
};

/// A step may fail only because another step has yet to give up a VLAN. So a round with failures is
/// followed by another if any of its steps succeeded, up to this many rounds.
const MAX_ROUNDS: usize = 20;

pub struct Push<'a> {
    pub api: &'a Client,
    pub file: &'a WantedState,
    pub inventory: &'a Inventory,
    pub prune: Prune,
    pub authority: Authority,
    /// The push stops waiting when no operation has ended for this long. The operations go on.
    pub idle_timeout: Duration,
    pub on_progress: &'a (dyn Fn(PushProgress) + Sync),
}

pub enum PushProgress<'a> {
    /// A round starts with this plan.
    Planned(&'a Plan),
    /// A step has ended. The values are the step, its outcome, its number counted from 1, and the
    /// number of steps in the plan.
    Ended(&'a Step, Result<(), &'a str>, usize, usize),
    /// An operation is slow. The values are its id, and what it waits for.
    Waiting(&'a str, &'a str),
}

#[derive(Debug, thiserror::Error)]
pub enum PushError {
    #[error(transparent)]
    Api(#[from] Error),
    #[error(transparent)]
    Conflicts(#[from] Conflicts),
    #[error("not all of the file is in the API\n{}", .0.join("\n"))]
    Incomplete(Vec<String>),
}

impl Push<'_> {
    /// Returns what `run` would do at this moment, and changes nothing. It fails if the API would
    /// refuse any of the steps.
    pub async fn plan(&self) -> Result<Plan, PushError> {
        let live = self.read_live().await?;
        let merged = self.merge(&live).await?;
        let plan = plan::plan(&merged, &live, self.inventory, self.prune)?;
        self.require_no_refusal(&plan, &live).await?;
        Ok(plan)
    }

    /// Applies as much of the file as the API accepts, which suits a program that nobody watches.
    /// Returns the plan of the last round.
    pub async fn run(&self) -> Result<Plan, PushError> {
        self.run_rounds(false).await
    }

    /// Does what `run` does, but changes nothing if `plan` would fail.
    pub async fn check_and_run(&self) -> Result<Plan, PushError> {
        self.run_rounds(true).await
    }

    async fn run_rounds(&self, checks_first: bool) -> Result<Plan, PushError> {
        let mut round_count = 0;
        loop {
            let (live, still_held) = self.wait_for_held_resources().await?;
            let merged = self.merge(&live).await?;
            let plan = plan::plan(&merged, &live, self.inventory, self.prune)?;
            if checks_first && round_count == 0 {
                self.require_no_refusal(&plan, &live).await?;
            }
            self.record_baseline(merged).await?;
            (self.on_progress)(PushProgress::Planned(&plan));
            let round = self.run_round(&plan).await?;
            round_count += 1;
            if !round.failures.is_empty() && round.succeeded > 0 && round_count < MAX_ROUNDS {
                continue;
            }

            if round.succeeded > 0 {
                // A fresh merge finds the entries that this round has applied.
                let live = self.read_live().await?;
                self.record_baseline(self.merge(&live).await?).await?;
            }
            let failures = [round.failures, still_held].concat();
            return if failures.is_empty() {
                Ok(plan)
            } else {
                Err(PushError::Incomplete(failures))
            };
        }
    }

    async fn require_no_refusal(&self, plan: &Plan, live: &LiveState) -> Result<(), PushError> {
        let refusals =
            preflight::refusals(self.api, plan, live, self.inventory, self.authority).await?;
        if refusals.is_empty() {
            Ok(())
        } else {
            Err(Conflicts(refusals).into())
        }
    }

    async fn read_live(&self) -> Result<LiveState, Error> {
        Ok(self.api.snapshot().await?.into())
    }
}
