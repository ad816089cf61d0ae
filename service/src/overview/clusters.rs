//! Shows clusters, their pools and their config versions, which needs `Inspect`.

use serde::Serialize;
use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    access::Permission,
    id::ClusterId,
    inventory::{Inventory, OnDrift, OnReject},
    marker::Version,
    pool::{Pool, PoolKind},
    queue::Queue,
};
use trunkline_entities::{
    clusters::{self, ClusterState, versions},
    operations::{self, journal},
    reports::totals::{self, TakenValues},
};
use trunkline_wire::inventory::ClusterStatus;

use super::{
    Rows,
    attention::{self, Notice},
    operations::{OperationSummary, summaries},
    pools::{self, DevicePorts, LimboValue, PoolBar},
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
    pub queue: Queue,
    /// The newest version comes first.
    pub versions: Rows<VersionRow>,
    pub devices: Vec<DevicePorts>,
    pub limbo: Vec<LimboValue>,
}

#[derive(Serialize)]
pub struct VersionRow {
    version: Version,
    created_at: Time,
    /// True if a device refused the version.
    refused: bool,
    /// The operation that published the version. A change to the inventory has none.
    operation: Option<OperationSummary>,
    /// True if the version rolls back an earlier version of the same operation.
    undoes: bool,
}

pub struct VersionDetail {
    pub cluster: ClusterId,
    pub queue: Queue,
    pub row: Option<VersionRow>,
    /// What a device said when it refused the version.
    pub rejection: Option<String>,
    /// True if the version takes an operation's earlier changes back.
    pub withdraws: bool,
    /// The version's changed pieces, with keys redacted.
    pub changes: Vec<Value>,
    pub deploy: Option<versions::Deploy>,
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
        queue: state.queue.clone(),
        versions: Rows {
            rows: version_rows(context, &state.id, oldest, newest).await?,
            next: (oldest > 1).then_some(oldest - 1),
        },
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
    let record = versions::get(db, &state.id, number).await?;
    let record = or_not_found("version", version, record)?;

    // The journal keeps a version's changes after the version's own rows are pruned.
    let entries = match &record.operation {
        Some(operation) => journal::entries(db, operation).await?,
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
        row: version_rows(context, &state.id, number, number)
            .await?
            .pop(),
        rejection: record.rejection,
        withdraws: output.is_some() && changes.is_none(),
        changes: changes
            .into_iter()
            .flatten()
            .filter(is_on_cluster)
            .cloned()
            .collect(),
        deploy: versions::deploy_of(db, &state.id, number).await?,
        cluster: state.id,
        queue: state.queue,
    })
}

fn summary(state: ClusterState, inventory: &Inventory, taken: &TakenValues) -> ClusterSummary {
    let bar = |kind| pools::bar(&Pool::of_cluster(kind, &state.id), taken, inventory);
    ClusterSummary {
        pop_name: inventory.pop_of(&state.id).map(|pop| pop.name.to_string()),
        notices: attention::of_cluster(&state),
        pools: Pool::CLUSTER_KINDS.map(bar).into(),
        status: status::show_status(state),
    }
}

/// Returns a range of a cluster's versions, newest first.
async fn version_rows(
    context: &Context,
    cluster: &ClusterId,
    oldest: Version,
    newest: Version,
) -> Result<Vec<VersionRow>> {
    let records = versions::between(context.db(), cluster, oldest, newest).await?;
    let operations = operations::get_many(
        context.db(),
        records
            .iter()
            .filter_map(|(_, record)| record.operation.as_ref()),
    )
    .await?;
    let summaries = summaries(context, &operations).await?;
    let failed = operations
        .iter()
        .filter(|operation| operation.error.is_some())
        .map(|operation| &operation.id);
    let withdrawn = versions::of_operations(context.db(), failed.collect::<Vec<_>>()).await?;
    let row = |(version, record): &(Version, versions::VersionRecord)| {
        let undoes = withdrawn.iter().any(|earlier| {
            Some(&earlier.operation) == record.operation.as_ref()
                && earlier.cluster == *cluster
                && earlier.version < *version
        });
        let operation = summaries
            .iter()
            .find(|summary| Some(&summary.id) == record.operation.as_ref());
        VersionRow {
            version: *version,
            created_at: record.created_at,
            refused: record.rejection.is_some(),
            operation: operation.cloned(),
            undoes,
        }
    };
    Ok(records.iter().map(row).collect())
}
