//! Runs one round, which sends every step of a plan and waits for the outcomes.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use serde_json::Value;
use trunkline_client::Error;

use super::{Push, PushProgress, waiting::IdleTimer};
use crate::{
    estate::is_placeholder_id,
    plan::{Action, Plan, Step},
    requests::request_for,
    resolve::with_file_fields,
};

/// This many calls keep a server busy. More would only queue on the clusters' locks.
const MAX_CONCURRENT_CALLS: usize = 8;

/// The results of one round.
#[derive(Default)]
pub struct Round {
    /// Maps the placeholder id of each object that was created to the API's id.
    created_ids: BTreeMap<String, String>,
    pub succeeded: usize,
    /// One message for each step that failed.
    pub failures: Vec<String>,
}

/// What became of a step's request.
enum Submission {
    /// The change took effect at once.
    Done {
        object_id: String,
    },
    Started {
        operation_id: String,
    },
    /// Only this step has failed, and the round goes on.
    Failed {
        cause: String,
    },
}

/// The id of the object that a step created or changed, or else the reason why the step failed.
type StepOutcome = Result<String, String>;

impl Push<'_> {
    /// Each phase sends all its requests before it waits for any, so that their operations share
    /// the devices' commits.
    pub(super) async fn run_round(&self, plan: &Plan) -> Result<Round, Error> {
        let mut round = Round::default();
        let total = plan.steps().count();
        for steps in plan.phases.values() {
            let submissions = self.submit_all(steps, &round.created_ids).await?;
            let timer = IdleTimer::start(self.idle_timeout);
            let mut waits = Vec::new();
            for submission in submissions {
                waits.push(self.outcome(submission, &timer));
            }
            let mut outcomes = stream::iter(waits).buffered(MAX_CONCURRENT_CALLS);
            for step in steps {
                let Some(outcome) = outcomes.next().await.transpose()? else {
                    break;
                };
                let number = round.succeeded + round.failures.len() + 1;
                let result = outcome.as_ref().map(drop).map_err(String::as_str);
                (self.on_progress)(PushProgress::Ended(step, result, number, total));
                round.record(step, outcome);
            }
        }
        Ok(round)
    }

    /// The submissions are in the order of the steps.
    async fn submit_all(
        &self,
        steps: &[Step],
        created_ids: &BTreeMap<String, String>,
    ) -> Result<Vec<Submission>, Error> {
        let mut calls = Vec::new();
        for step in steps {
            calls.push(self.submit(step, created_ids));
        }
        let mut replies = stream::iter(calls).buffered(MAX_CONCURRENT_CALLS);
        let mut submissions = Vec::new();
        while let Some(submission) = replies.next().await {
            submissions.push(submission?);
        }
        Ok(submissions)
    }

    /// Sends a step's request. An error ends the whole run, unlike `Submission::Failed`.
    async fn submit(
        &self,
        step: &Step,
        created_ids: &BTreeMap<String, String>,
    ) -> Result<Submission, Error> {
        let api_id = |id: &str| {
            if is_placeholder_id(id) {
                created_ids.get(id).cloned()
            } else {
                Some(id.to_owned())
            }
        };
        let Some(request) = request_for(&step.action, &api_id) else {
            let cause = "What it needs could not be created.".to_owned();
            return Ok(Submission::Failed { cause });
        };
        let call = self.api.request(request.method, request.path);
        let reply: Value = match call.json(&request.body).send().await {
            Ok(reply) => reply,
            Err(error @ Error::Refused(_)) if !error.is_retryable() => {
                let cause = with_file_fields(error.to_string());
                return Ok(Submission::Failed { cause });
            }
            Err(error) => return Err(error),
        };
        let id = reply["id"].as_str().unwrap_or_default().to_owned();
        // Only an operation has `metadata`. Accounts and quotas change at once, without one.
        if reply.get("metadata").is_some() {
            Ok(Submission::Started { operation_id: id })
        } else {
            Ok(Submission::Done { object_id: id })
        }
    }

    /// Waits for the step's operation, if it has one.
    async fn outcome(
        &self,
        submission: Submission,
        timer: &IdleTimer,
    ) -> Result<StepOutcome, Error> {
        let id = match submission {
            Submission::Failed { cause } => return Ok(Err(cause)),
            Submission::Done { object_id } => return Ok(Ok(object_id)),
            Submission::Started { operation_id } => operation_id,
        };
        let operation = self.wait_for_operation(&id, timer).await?;
        let outcome = if let Some(status) = &operation.error {
            Err(format!("{} (operation {id})", status.message))
        } else if operation.done {
            Ok(operation.resource_id().to_owned())
        } else {
            Err(format!("Operation {id} is still under way."))
        };
        Ok(outcome)
    }
}

impl Round {
    fn record(&mut self, step: &Step, outcome: StepOutcome) {
        let id = match outcome {
            Ok(id) => id,
            Err(cause) => return self.failures.push(format!("{step}: {cause}")),
        };
        self.succeeded += 1;
        let placeholder = match &step.action {
            Action::CreateOrganization(id, _) => id.as_str(),
            Action::CreateFolder(id, _) => id.as_str(),
            Action::Create(desired) => desired.resource.id.as_str(),
            _ => return,
        };
        self.created_ids.insert(placeholder.to_owned(), id);
    }
}
