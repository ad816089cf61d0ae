//! Starts, stops and reports on failover tests. A test shuts a connection's BGP for a while, to show that
//! another path carries its traffic.

use std::time::Duration;

use trunkline_domain::{Faults, Reason, Refusal, now, resource::Kind, truncate_to_second};
use trunkline_entities::resources::failover_reports;
use trunkline_wire::{
    link::{FailoverTestReport, FailoverTestRequest},
    operation::Operation,
};
use trunkline_workflows::accept::failover;

use crate::{
    Context, OrderContext, Result,
    request::Parsed,
    resources::{changing, ordering},
    visible,
};

const MAX_MINUTES: i64 = 3 * 24 * 60;

/// Orders a test of a connection that the caller may edit. Unless the request accepts an outage,
/// another path must be up.
pub async fn start(
    context: &OrderContext,
    kind: Kind,
    id: &str,
    body: &Parsed<FailoverTestRequest>,
) -> Result<Operation> {
    let (request, mut faults) = body.parts()?;
    let minutes = request.minutes.0.clamp(1, MAX_MINUTES);
    if minutes != request.minutes.0 {
        faults.add(
            "minutes",
            Reason::OutOfRange,
            format!("Give the test's length, from 1 to {MAX_MINUTES}."),
        );
    }
    let needs_other_path = !request.accept_outage;
    let plan = || async {
        let until = truncate_to_second(now()) + Duration::from_secs(60 * minutes.unsigned_abs());
        let before = changing::editable(context, kind, id).await?;
        let change = failover::start(*before, until, needs_other_path);
        Ok((change, faults.clone()))
    };
    let verb = "StartFailoverTest";
    ordering::submit_risking_outage(context, verb, &body.sent, request.accept_outage, plan).await
}

/// Orders the end of a running test, on a connection that the caller may edit.
pub async fn stop(context: &OrderContext, kind: Kind, id: &str) -> Result<Operation> {
    ordering::submit(context, failover::STOP, &[], || async {
        let before = changing::editable(context, kind, id).await?;
        let connection = before.spec.connection();
        if connection.is_none_or(|connection| connection.failover_until.is_none()) {
            let message = format!("The {before} has no failover test running.");
            return Err(Refusal::new(Reason::TooLate, message).into());
        }
        Ok((failover::stop(*before), Faults::default()))
    })
    .await
}

/// Returns the report of the latest test of a connection that the caller may see.
pub async fn report(context: &Context, kind: Kind, id: &str) -> Result<FailoverTestReport> {
    let message = "The connection has no report, because no failover test has been recorded on it.";
    let report = find_report(context, kind, id).await?;
    Ok(report.ok_or_else(|| Refusal::new(Reason::NotFound, message))?)
}

/// Does what `report` does, but returns `None` for a connection that has had no test.
pub async fn find_report(
    context: &Context,
    kind: Kind,
    id: &str,
) -> Result<Option<FailoverTestReport>> {
    let connection = visible::resource(context, kind, id).await?.resource;
    let Some(test) = failover_reports::latest(context.db(), &connection.id).await? else {
        return Ok(None);
    };
    let findings = test.findings;
    Ok(Some(FailoverTestReport {
        started_at: Some(test.started_at),
        ended_at: test.ended_at,
        summary: findings.summary(test.started_at),
        outcome: Some(findings.outcome),
        moved_at: findings.moved_at,
        moved_to_connection_ids: findings.moved_to.iter().map(ToString::to_string).collect(),
        had_all_routes: findings.had_all_routes,
        missing_prefixes: findings
            .missing_prefixes
            .iter()
            .map(ToString::to_string)
            .collect(),
    }))
}
