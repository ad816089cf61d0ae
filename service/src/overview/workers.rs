//! Shows who does the work (servers, agents and monapps), and how much work waits for them.

use serde::Serialize;
use trunkline_domain::access::Permission;
use trunkline_entities::{
    clusters::{self, ClusterState},
    reports::overview::{self, Backlog},
};
use trunkline_wire::inventory::ClusterStatus;
use trunkline_workflows::dispatch::Workforce;

use crate::{Context, Result, clusters::status};

#[derive(Serialize)]
pub struct Workers {
    workforce: Workforce,
    backlog: Backlog,
    clusters: Vec<ClusterAgent>,
    /// Each monapp, with the number of devices whose leases it holds.
    monapps: Vec<(String, i64)>,
}

#[derive(Serialize)]
struct ClusterAgent {
    /// True if no agent works on the cluster.
    silent: bool,
    status: ClusterStatus,
}

/// Returns the workers and their backlog, which needs `Inspect`.
pub async fn get(context: &Context) -> Result<Workers> {
    context.require(Permission::Inspect)?;
    let db = context.db();
    let agent = |state: ClusterState| ClusterAgent {
        silent: state.is_unattended(),
        status: status::show_status(state),
    };
    Ok(Workers {
        workforce: context.workflows().dispatcher.workforce(),
        backlog: overview::backlog(db).await?,
        clusters: clusters::all(db).await?.into_iter().map(agent).collect(),
        monapps: overview::monapps(db).await?,
    })
}
