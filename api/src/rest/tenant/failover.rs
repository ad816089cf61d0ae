//! Failover tests: a connection's BGP is shut for a while, to show that the other path carries its traffic.

use std::time::Duration;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{Faults, Reason, Refusal, now, resource::Kind, to_the_second};
use trunkline_wire::{link::FailoverTestRequest, operation::Operation, query::Mutating};
use trunkline_workflows::accept::failover;

use crate::{
    Tag,
    http::{Body, Call, Reply},
};

const MOST_MINUTES: i64 = 3 * 24 * 60;

pub struct FailoverTests;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl FailoverTests {
    /// Shut a private connection's BGP for some minutes
    ///
    /// It comes back by itself. Unless another path is up, this takes `acceptOutage`.
    #[oai(
        path = "/privateConnections/:id/_verb/startFailoverTest",
        method = "post",
        operation_id = "startPrivateFailoverTest"
    )]
    async fn start_private(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<FailoverTestRequest>,
    ) -> Reply<Operation> {
        start(&call, Kind::PrivateConnection, &id, &body).await
    }

    /// Shut a public connection's BGP for some minutes
    ///
    /// It comes back by itself. Unless another path is up, this takes `acceptOutage`.
    #[oai(
        path = "/publicConnections/:id/_verb/startFailoverTest",
        method = "post",
        operation_id = "startPublicFailoverTest"
    )]
    async fn start_public(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<FailoverTestRequest>,
    ) -> Reply<Operation> {
        start(&call, Kind::PublicConnection, &id, &body).await
    }

    /// End a private connection's failover test now
    #[oai(
        path = "/privateConnections/:id/_verb/stopFailoverTest",
        method = "post",
        operation_id = "stopPrivateFailoverTest"
    )]
    async fn stop_private(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        stop(&call, Kind::PrivateConnection, &id).await
    }

    /// End a public connection's failover test now
    #[oai(
        path = "/publicConnections/:id/_verb/stopFailoverTest",
        method = "post",
        operation_id = "stopPublicFailoverTest"
    )]
    async fn stop_public(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        stop(&call, Kind::PublicConnection, &id).await
    }
}

async fn start(
    call: &Call<Mutating>,
    kind: Kind,
    id: &str,
    body: &Body<FailoverTestRequest>,
) -> Reply<Operation> {
    let (request, mut faults) = body.parts()?;
    let minutes = request.minutes.0.clamp(1, MOST_MINUTES);
    if minutes != request.minutes.0 {
        faults.add(
            "minutes",
            Reason::OutOfRange,
            format!("Give the test's length, from 1 to {MOST_MINUTES}."),
        );
    }
    call.order(
        "StartFailoverTest",
        &body.sent,
        !request.accept_outage,
        || async {
            let until = to_the_second(now()) + Duration::from_secs(60 * minutes.unsigned_abs());
            Ok((
                failover::start(
                    *call.editable(kind, id).await?,
                    until,
                    !request.accept_outage,
                ),
                faults.clone(),
            ))
        },
    )
    .await
}

async fn stop(call: &Call<Mutating>, kind: Kind, id: &str) -> Reply<Operation> {
    call.mutate(failover::STOP, &[], || async {
        let before = call.editable(kind, id).await?;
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
