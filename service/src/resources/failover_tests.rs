//! Failover tests: a connection's BGP is shut for a while, to show that the other path carries its traffic.

use std::time::Duration;

use trunkline_domain::{Faults, Reason, Refusal, now, resource::Kind, to_the_second};
use trunkline_wire::{link::FailoverTestRequest, operation::Operation};
use trunkline_workflows::accept::failover;

use crate::{
    OrderContext, Result,
    request::Parsed,
    resources::{changing, ordering},
};

const MOST_MINUTES: i64 = 3 * 24 * 60;

pub async fn start(
    context: &OrderContext,
    kind: Kind,
    id: &str,
    body: &Parsed<FailoverTestRequest>,
) -> Result<Operation> {
    let (request, mut faults) = body.parts()?;
    let minutes = request.minutes.0.clamp(1, MOST_MINUTES);
    if minutes != request.minutes.0 {
        faults.add(
            "minutes",
            Reason::OutOfRange,
            format!("Give the test's length, from 1 to {MOST_MINUTES}."),
        );
    }
    ordering::order(
        context,
        "StartFailoverTest",
        &body.sent,
        !request.accept_outage,
        || async {
            let until = to_the_second(now()) + Duration::from_secs(60 * minutes.unsigned_abs());
            Ok((
                failover::start(
                    *changing::editable(context, kind, id).await?,
                    until,
                    !request.accept_outage,
                ),
                faults.clone(),
            ))
        },
    )
    .await
}

pub async fn stop(context: &OrderContext, kind: Kind, id: &str) -> Result<Operation> {
    ordering::mutate(context, failover::STOP, &[], || async {
        let before = changing::editable(context, kind, id).await?;
        if before
            .spec
            .connection()
            .is_none_or(|connection| connection.failover_until.is_none())
        {
            return Err(Refusal::new(
                Reason::TooLate,
                format!("The {before} has no failover test running."),
            )
            .into());
        }
        Ok((failover::stop(*before), Faults::default()))
    })
    .await
}
