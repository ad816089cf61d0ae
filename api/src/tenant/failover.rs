//! Failover tests: a connection's BGP is shut for a while, to show that the other path carries its traffic.

use std::time::Duration;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason, Refusal, now,
    resource::{Kind, OtherPath, Resource},
    to_the_second,
};
use trunkline_wire::{link::FailoverTestRequest, operation::Operation, query::Mutating};
use trunkline_workflows::{jobs::failover, redundancy};

use crate::{
    Tag,
    http::{Body, Call, Reply, Result},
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

impl<Params> Call<Params> {
    /// Says why, if nothing is known to carry the connection's traffic in its place.
    pub(super) async fn lack_of_other_path(&self, connection: &Resource) -> Result<Option<&'static str>> {
        let inventory = self.store().require_inventory(self.db()).await?;
        Ok(match redundancy::other_paths(self.db(), &inventory, &[connection], None).await?.get(&connection.id) {
            Some(OtherPath::Up) => None,
            Some(OtherPath::Down) => Some("The other path is down, drained or being changed, so the traffic may stop."),
            _ => Some("There is no other path, so the traffic stops."),
        })
    }
}

async fn start(call: &Call<Mutating>, kind: Kind, id: &str, body: &Body<FailoverTestRequest>) -> Reply<Operation> {
    call.mutate("StartFailoverTest", &body.sent, || async {
        let (before, (request, mut faults)) = (call.editable(kind, id).await?, body.parts()?);
        if !(1..=MOST_MINUTES).contains(&request.minutes.0) {
            faults.add("minutes", Reason::OutOfRange, format!("Give the test's length, from 1 to {MOST_MINUTES}."));
        }
        if let Some(lack) = call.lack_of_other_path(&before).await?.filter(|_| !request.accept_outage) {
            faults.add("acceptOutage", Reason::NoOtherPath, format!("{lack} Set this to test anyway."));
        }
        faults.into_result()?;
        let until = to_the_second(now()) + Duration::from_secs(60 * request.minutes.0.unsigned_abs());
        Ok((failover::shut_until(*before, Some(until)), Faults::default()))
    })
    .await
}

async fn stop(call: &Call<Mutating>, kind: Kind, id: &str) -> Reply<Operation> {
    call.mutate(failover::STOP, &[], || async {
        let before = call.editable(kind, id).await?;
        if before.spec.connection().is_none_or(|connection| connection.failover_until.is_none()) {
            return Err(Refusal::new(Reason::TooLate, format!("The {before} has no failover test running.")).into());
        }
        Ok((failover::shut_until(*before, None), Faults::default()))
    })
    .await
}
