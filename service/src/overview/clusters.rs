//! Shows clusters, their pools and their config versions, which needs `Inspect`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};
use trunkline_domain::{
    access::Permission,
    id::DeviceName,
    inventory::{Inventory, OnDrift, OnReject},
    marker::Version,
    pool::{Pool, PoolKind},
};
use trunkline_entities::{
    clusters::{self, ClusterState},
    operations::journal,
    reports::totals::{self, TakenValues},
};
use trunkline_wire::inventory::ClusterStatus;

use super::{
    Rows,
    attention::Notice,
    network_notices,
    operations::{OperationSummary, summaries},
    pools::{self, DevicePorts, LimboValue, PoolBar},
    versions::{self, CarriedVersion, QueueCell, VersionOutcome},
};
use crate::{
    Context, Result,
    clusters::status,
    request::{or_not_found, parse_id},
};

const VERSIONS_PER_PAGE: Version = 10;

pub struct AllClusters {
    pub clusters: Vec<ClusterSummary>,
    /// How full each pool of public addresses is.
    pub public_pools: Vec<PoolBar>,
    pub public_limbo: Vec<LimboValue>,
}

pub struct ClusterSummary {
    pub pop_name: Option<String>,
    pub notices: Vec<Notice>,
    /// How full each of the cluster's pools is.
    pub pools: Vec<PoolBar>,
    pub status: ClusterStatus,
}

pub struct ClusterDetail {
    pub summary: ClusterSummary,
    pub on_reject: OnReject,
    pub on_drift: OnDrift,
    pub queue: Vec<QueueCell>,
    /// The newest version comes first.
    pub versions: Rows<VersionRow>,
    pub devices: Vec<DevicePorts>,
    pub unreachable: BTreeSet<DeviceName>,
    pub limbo: Vec<LimboValue>,
}

#[derive(Serialize)]
pub struct VersionRow {
    #[serde(flatten)]
    outcome: VersionOutcome,
    /// The operation that published the version. A change to the inventory has none.
    operation: Option<OperationSummary>,
}

pub struct VersionDetail {
    pub version: CarriedVersion,
    pub operation: Option<OperationSummary>,
    /// The version's changed pieces, with keys redacted.
    pub changes: Vec<Value>,
}

/// Returns `None` until an inventory is stored.
pub async fn list(context: &Context) -> Result<Option<AllClusters>> {
    context.require(Permission::Inspect)?;
    let Some(inventory) = context.inventory().await? else {
        return Ok(None);
    };
    let states = clusters::all(context.db()).await?;
    let taken = context.service.taken_values.get(context.db()).await?;
    let public_pools = [PoolKind::PublicSubnet, PoolKind::NatAddress]
        .map(|kind| pools::bar(&Pool::public(kind), &taken, &inventory));
    Ok(Some(AllClusters {
        clusters: states
            .into_iter()
            .map(|state| summary(state, &inventory, &taken))
            .collect(),
        public_pools: public_pools.into(),
        public_limbo: pools::limbo(context, "public").await?,
    }))
}

/// Returns one cluster in full. Its list of versions begins at `newest_listed`, or else at the
/// newest version.
pub async fn detail(
    context: &Context,
    id: &str,
    newest_listed: Option<Version>,
) -> Result<ClusterDetail> {
    let state = status::read_state(context, id).await?;
    let inventory = context.require_inventory().await?;
    let taken = totals::taken_values(context.db(), Some(&state.id)).await?;
    let cluster = or_not_found("cluster", id, inventory.cluster(&state.id))?;
    let last_new = state.queue.last_new;
    let newest = newest_listed.unwrap_or(last_new).clamp(0, last_new);
    let oldest = (newest - VERSIONS_PER_PAGE + 1).max(1);
    Ok(ClusterDetail {
        on_reject: cluster.on_reject,
        on_drift: cluster.on_drift,
        queue: versions::queue_cells(context, &state.id, &state.queue).await?,
        versions: Rows {
            rows: version_rows(context, &state, (oldest..=newest).collect()).await?,
            next: (oldest > 1).then_some(oldest - 1),
        },
        unreachable: state.unreachable(),
        devices: pools::port_map(context, cluster).await?,
        limbo: pools::limbo(context, state.id.as_str()).await?,
        summary: summary(state, &inventory, &taken),
    })
}

/// Returns one config version, with its changes and the deploy that carried it.
pub async fn version_detail(context: &Context, id: &str, version: &str) -> Result<VersionDetail> {
    let state = status::read_state(context, id).await?;
    let db = context.db();
    let number = parse_id("version", version)?;
    let row = version_rows(context, &state, vec![number]).await?.pop();
    let VersionRow { outcome, operation } = or_not_found("version", version, row)?;

    // The journal keeps a version's changes after the version's own rows are pruned.
    let entries = match &operation {
        Some(operation) => journal::entries(db, &operation.id).await?,
        None => Vec::new(),
    };
    let this_version = json!({"clusterId": state.id, "version": number.to_string()});
    let published_this_version = |output: &Value| {
        output["versions"]
            .as_array()
            .is_some_and(|versions| versions.contains(&this_version))
    };
    let output = entries
        .into_iter()
        .filter_map(|(entry, _)| entry.output)
        .find(published_this_version);
    let changes = output
        .as_ref()
        .and_then(|output| output["changes"].as_array());
    let is_on_cluster = |change: &&Value| change["clusterId"] == state.id.as_str();
    Ok(VersionDetail {
        version: versions::with_deploy(context, outcome, &[number]).await?,
        operation,
        changes: changes
            .into_iter()
            .flatten()
            .filter(is_on_cluster)
            .cloned()
            .collect(),
    })
}

fn summary(state: ClusterState, inventory: &Inventory, taken: &TakenValues) -> ClusterSummary {
    let bar = |kind| pools::bar(&Pool::of_cluster(kind, &state.id), taken, inventory);
    ClusterSummary {
        pop_name: inventory.pop_of(&state.id).map(|pop| pop.name.to_string()),
        notices: network_notices::of_cluster(&state),
        pools: Pool::CLUSTER_KINDS.map(bar).into(),
        status: status::show_status(state),
    }
}

/// Returns some of a cluster's versions, newest first.
async fn version_rows(
    context: &Context,
    state: &ClusterState,
    numbers: Vec<Version>,
) -> Result<Vec<VersionRow>> {
    let outcomes = versions::outcomes(context, &state.id, &state.queue, numbers).await?;
    let operations: Vec<_> = outcomes
        .iter()
        .filter_map(|(_, operation)| operation.clone())
        .collect();
    let mut summaries = summaries(context, &operations).await?.into_iter();
    let rows = outcomes.into_iter().map(|(outcome, operation)| VersionRow {
        outcome,
        operation: operation.and_then(|_| summaries.next()),
    });
    Ok(rows.collect())
}
