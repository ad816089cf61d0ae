//! Has the API try out a plan's steps with `validateOnly`, each against what the API has now.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use trunkline_client::{Client, Error, Result};
use trunkline_domain::{Reason, cut_notice, id::ResourceId};
use trunkline_wire::operation::{Operation, Status};

use super::{Forecast, MAX_CONCURRENT_CALLS, Obstacle, handovers::handovers};
use crate::{
    estate::is_placeholder_id,
    plan::{Plan, Step},
    requests::request_for,
    resolve::in_file_words,
};

/// An earlier step may remove the cause of any of these, or the plan waits until it is gone. So
/// they prove nothing here, and the checks on the forecast decide instead.
const CURABLE: [Reason; 8] = [
    Reason::AlreadyAttached,
    Reason::NameTaken,
    Reason::PartnerCapacityExceeded,
    Reason::PrefixConflict,
    Reason::PrefixTaken,
    Reason::QuotaExceeded,
    Reason::ResourceBusy,
    Reason::ResourceInUse,
];

/// Leaves out the resources that have one of the `known` obstacles, so that none is reported twice.
pub async fn refused_steps(
    api: &Client,
    plan: &Plan,
    forecast: &Forecast<'_>,
    known: &[Obstacle],
) -> Result<Vec<Obstacle>> {
    let blocked: BTreeSet<_> = known.iter().map(|obstacle| &obstacle.resource).collect();
    let mut trials = Vec::new();
    for step in plan.steps() {
        if let Some(resource) = step.resource()
            && !blocked.contains(&resource.id)
        {
            trials.push(try_out(api, forecast, step, &resource.id));
        }
    }
    let outcomes = stream::iter(trials).buffered(MAX_CONCURRENT_CALLS);
    outcomes.try_concat().await
}

async fn try_out(
    api: &Client,
    forecast: &Forecast<'_>,
    step: &Step,
    id: &ResourceId,
) -> Result<Vec<Obstacle>> {
    let Some(status) = refusal_of(api, step).await? else {
        return Ok(Vec::new());
    };
    let awaits_handover = !handovers(forecast, &forecast.changes[id]).is_empty();
    let is_curable = |reason: Reason| match reason {
        Reason::PinTaken | Reason::VlanTaken => awaits_handover,
        _ => CURABLE.contains(&reason),
    };
    let faults = status.faults();
    let mut descriptions: Vec<_> = faults
        .iter()
        .filter(|fault| !is_curable(fault.reason))
        .map(in_file_words)
        .collect();
    if let Some((last, notice)) = descriptions.last_mut().zip(cut_notice(&faults)) {
        *last += &format!(" {notice}");
    }
    if faults.is_empty() && !status.reason().is_some_and(is_curable) {
        descriptions.push(status.message);
    }
    let obstacle = |description| forecast.obstacle(id, format!(": {description}"));
    Ok(descriptions.into_iter().map(obstacle).collect())
}

/// Returns `None` if the API would accept the step, or if the step refers to something that an
/// earlier step has yet to create.
async fn refusal_of(api: &Client, step: &Step) -> Result<Option<Status>> {
    let existing_id = |id: &str| (!is_placeholder_id(id)).then(|| id.to_owned());
    let Some(request) = request_for(&step.action, &existing_id) else {
        return Ok(None);
    };
    let call = api
        .request(request.method, request.path)
        .query("validateOnly", true)
        .json(&request.body);
    match call.send::<Operation>().await {
        Ok(operation) => Ok(operation.error),
        Err(error) if error.is_retryable() => Err(error),
        Err(Error::Refused(status)) => Ok(Some(status)),
        Err(error) => Err(error),
    }
}
