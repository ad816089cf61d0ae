//! Brings the API in line with a file, through its public routes.
//!
//! Each run plans from what the API has then, and the API also keeps what was last applied. So it may be stopped anywhere.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::Instant;
use trunkline_client::{Client, Error};
use trunkline_domain::inventory::Inventory;
use trunkline_wire::{
    migration::{CompareKeysRequest, RecordBaselineRequest},
    operation::Operation,
};

use crate::{
    Live, Wanted,
    estate::is_stand_in,
    merge::{self, Authority, Base, Merged},
    plan::{self, Action, Conflicts, Plan, Prune, Step},
    requests::request,
};

/// Enough to keep a server busy. More would only queue on the clusters' locks.
const AT_ONCE: usize = 8;
const KEYS_PER_CALL: usize = 2_000;
/// The API takes a body of 1 MiB, and one entry with all its routes is far below the rest of that.
const RECORD_BYTES: usize = 512 * 1024;
const DROPPED_PER_CALL: usize = 5_000;
/// A step may fail only because another has yet to give up a VLAN, so a round that got anywhere is followed by another.
const MOST_ROUNDS: usize = 20;
/// After this long without news, the wait is explained.
const QUIET: Duration = Duration::from_secs(3);

pub struct Push<'a> {
    pub api: &'a Client,
    pub file: &'a Wanted,
    pub inventory: &'a Inventory,
    pub prune: Prune,
    pub authority: Authority,
    /// How long to wait while no operation ends. They go on without it.
    pub patience: Duration,
    pub tell: &'a (dyn Fn(News) + Sync),
}

pub enum News<'a> {
    Planned(&'a Plan),
    /// A step has ended. It is the given number out of so many.
    Ended(&'a Step, Result<(), &'a str>, usize, usize),
    /// An operation, and what it waits for.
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

/// One run through a plan.
#[derive(Default)]
struct Round {
    /// The API's ids for the stand-ins.
    created: BTreeMap<String, String>,
    succeeded: usize,
    failures: Vec<String>,
}

impl Push<'_> {
    /// What `run` would do now.
    pub async fn plan(&self) -> Result<Plan, PushError> {
        let live = Live::from(self.api.snapshot().await?);
        Ok(plan::plan(
            &self.merge(&live).await?,
            &live,
            self.inventory,
            self.prune,
        )?)
    }

    /// Returns the last plan that it carried out.
    pub async fn run(&self) -> Result<Plan, PushError> {
        let mut rounds = 0;
        loop {
            let (live, unfinished) = self.settled().await?;
            let merged = self.merge(&live).await?;
            let plan = plan::plan(&merged, &live, self.inventory, self.prune)?;
            self.record(merged).await?;
            (self.tell)(News::Planned(&plan));
            let Round {
                succeeded,
                mut failures,
                ..
            } = self.carry_out(&plan).await?;
            rounds += 1;
            if failures.is_empty() || succeeded == 0 || rounds == MOST_ROUNDS {
                if succeeded > 0 {
                    self.record(self.merge(&self.api.snapshot().await?.into()).await?)
                        .await?;
                }
                failures.extend(unfinished);
                return if failures.is_empty() {
                    Ok(plan)
                } else {
                    Err(PushError::Incomplete(failures))
                };
            }
        }
    }

    /// Waits for what an interrupted run has left under way. Returns the API's state, and what is still held.
    async fn settled(&self) -> Result<(Live, Vec<String>), Error> {
        let progress = Mutex::new(Instant::now());
        let listed: BTreeSet<_> = self
            .file
            .estate
            .folders
            .values()
            .map(ToString::to_string)
            .collect();
        loop {
            let live = Live::from(self.api.snapshot().await?);
            let is_listed = |id| {
                listed.contains(
                    &live.estate.folders[&live.estate.resources[id].folder_id].to_string(),
                )
            };
            let held: Vec<_> = live
                .held
                .iter()
                .filter(|(id, _)| is_listed(*id))
                .map(|(id, (_, operation))| (live.estate.label(id), operation.to_string()))
                .collect();
            if held.is_empty() || self.time_left(&progress).is_zero() {
                let said = |(label, operation)| {
                    format!("{label} is held by operation {operation}. Wait for it, or cancel it.")
                };
                return Ok((live, held.into_iter().map(said).collect()));
            }
            for (_, operation) in held {
                self.wait(&operation, &progress).await?;
            }
        }
    }

    async fn merge(&self, live: &Live) -> Result<Merged, Error> {
        let origin = &self.file.origin;
        let mut base = Base::new(
            self.api.baseline(origin).await?,
            live,
            origin.exported_at.is_some(),
        );
        let mut forgotten = Vec::new();
        loop {
            let mut merged = self.merge_with(live, &base).await?;
            if merged.revived.is_empty() || !merged.conflicts.is_empty() {
                merged.dropped.extend(forgotten);
                return Ok(merged);
            }
            // What is created again gets a new id, so its entry starts afresh, as if the file had never had it.
            base.listed
                .resources
                .retain(|id, _| !merged.revived.contains(id));
            forgotten.extend(merged.revived);
        }
    }

    async fn merge_with(&self, live: &Live, base: &Base) -> Result<Merged, Error> {
        let followed = merge::follow_renames(self.file, base);
        let file = merge::paired(
            &followed.file,
            live,
            Some(&base.listed).filter(|_| self.authority != Authority::Mirror),
        );
        let known: Vec<_> = file
            .keys
            .iter()
            .filter(|(id, _)| !is_stand_in(id.as_str()))
            .collect();
        let mut key_digests = BTreeMap::new();
        for some in known.chunks(KEYS_PER_CALL) {
            let keys = some
                .iter()
                .map(|(id, key)| (id.to_string(), key.expose().to_owned()))
                .collect();
            key_digests.extend(
                self.api
                    .compare_keys(&CompareKeysRequest { keys })
                    .await?
                    .key_digests,
            );
        }
        let mut merged = merge::merge(&file, live, base, &key_digests, self.authority);
        merged.left_alone.extend(followed.renamed);
        merged.new_folder_paths =
            Some(followed.folder_paths).filter(|paths| *paths != base.folder_paths);
        Ok(merged)
    }

    /// Tells the API which entries are applied, so that the next run compares the file with those.
    async fn record(
        &self,
        Merged {
            applied,
            dropped,
            new_folder_paths,
            ..
        }: Merged,
    ) -> Result<(), Error> {
        let origin = &self.file.origin;
        let empty = RecordBaselineRequest {
            file_name: origin.file_name.clone(),
            exported_at: origin.exported_at,
            ..Default::default()
        };
        if new_folder_paths.is_some() {
            self.api
                .record_baseline(&RecordBaselineRequest {
                    folder_paths: new_folder_paths,
                    ..empty.clone()
                })
                .await?;
        }
        for some in dropped.chunks(DROPPED_PER_CALL) {
            self.api
                .record_baseline(&RecordBaselineRequest {
                    dropped: some.to_vec(),
                    ..empty.clone()
                })
                .await?;
        }
        let mut entries = applied.into_iter().peekable();
        while entries.peek().is_some() {
            let mut request = empty.clone();
            let mut bytes = 0;
            while let Some(entry) = entries.next_if(|_| bytes < RECORD_BYTES) {
                bytes += serde_json::json!(entry).to_string().len();
                request.listed.push(entry);
            }
            self.api.record_baseline(&request).await?;
        }
        Ok(())
    }

    /// A phase sends all its orders before it waits for any, so that they share the devices' commits.
    async fn carry_out(&self, plan: &Plan) -> Result<Round, Error> {
        let mut round = Round::default();
        let total = plan.steps().count();
        for steps in plan.phases.values() {
            let mut orders = Vec::new();
            let mut sending = Vec::new();
            for step in steps {
                sending.push(self.send(step, &round.created));
            }
            let mut sent = stream::iter(sending).buffered(AT_ONCE);
            while let Some(reply) = sent.next().await {
                orders.push(reply?);
            }
            drop(sent);
            let progress = Mutex::new(Instant::now());
            let mut ending = Vec::new();
            for order in orders {
                ending.push(self.follow(order, &progress));
            }
            let mut endings = stream::iter(ending).buffered(AT_ONCE);
            for step in steps {
                let Some(outcome) = endings.next().await.transpose()? else {
                    break;
                };
                let number = round.succeeded + round.failures.len() + 1;
                (self.tell)(News::Ended(
                    step,
                    outcome.as_ref().map(drop).map_err(String::as_str),
                    number,
                    total,
                ));
                round.note(step, outcome);
            }
        }
        Ok(round)
    }

    /// The outer error ends the run. The inner one is only this step's.
    async fn send(
        &self,
        step: &Step,
        created: &BTreeMap<String, String>,
    ) -> Result<Result<Sent, String>, Error> {
        let request = request(&step.action, &|id| {
            if is_stand_in(id) {
                created.get(id).cloned()
            } else {
                Some(id.to_owned())
            }
        });
        let Some(request) = request else {
            return Ok(Err("What it needs could not be created.".to_owned()));
        };
        let reply: Value = match self
            .api
            .request(request.method, request.path)
            .json(&request.body)
            .send()
            .await
        {
            Ok(reply) => reply,
            Err(error @ Error::Refused(_)) if !error.is_retryable() => {
                return Ok(Err(error.to_string()));
            }
            Err(error) => return Err(error),
        };
        // Accounts and quotas change at once.
        Ok(Ok(match reply.get("metadata") {
            None => Sent::Done(reply["id"].as_str().unwrap_or_default().to_owned()),
            Some(_) => Sent::UnderWay(reply["id"].as_str().unwrap_or_default().to_owned()),
        }))
    }

    /// Returns the id of what the step made.
    async fn follow(
        &self,
        sent: Result<Sent, String>,
        progress: &Mutex<Instant>,
    ) -> Result<Result<String, String>, Error> {
        Ok(match sent {
            Err(refusal) => Err(refusal),
            Ok(Sent::Done(id)) => Ok(id),
            Ok(Sent::UnderWay(id)) => match self.wait(&id, progress).await? {
                Operation {
                    error: Some(status),
                    ..
                } => Err(format!("{} (operation {id})", status.message)),
                Operation { done: false, .. } => Err(format!("Operation {id} is still under way.")),
                operation => Ok(operation.resource_id().to_owned()),
            },
        })
    }

    /// The operation when it is done, or as it stands when patience runs out. `progress` is when one last ended.
    async fn wait(&self, id: &str, progress: &Mutex<Instant>) -> Result<Operation, Error> {
        loop {
            let operation = self
                .api
                .wait(id, self.time_left(progress).min(QUIET))
                .await?;
            if operation.done {
                *progress.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
            }
            if operation.done || self.time_left(progress).is_zero() {
                return Ok(operation);
            }
            (self.tell)(News::Waiting(id, &self.api.steps(id).await?.waiting_for));
        }
    }

    fn time_left(&self, progress: &Mutex<Instant>) -> Duration {
        self.patience.saturating_sub(
            progress
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .elapsed(),
        )
    }
}

enum Sent {
    /// With the id of what was made.
    Done(String),
    /// With the operation's id.
    UnderWay(String),
}

impl Round {
    fn note(&mut self, step: &Step, outcome: Result<String, String>) {
        let id = match outcome {
            Ok(id) => id,
            Err(cause) => return self.failures.push(format!("{step}: {cause}")),
        };
        self.succeeded += 1;
        let stand_in = match &step.action {
            Action::CreateOrganization(id, _) => id.as_str(),
            Action::CreateFolder(id, _) => id.as_str(),
            Action::Create(desired) => desired.resource.id.as_str(),
            _ => return,
        };
        self.created.insert(stand_in.to_owned(), id);
    }
}
