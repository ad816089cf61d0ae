//! The only two ways in which a BGP key leaves the server. Both write to the audit trail first,
//! except when a cluster's own agent reads its config.

use serde_json::json;
use trunkline_domain::{
    access::Permission, config::ClusterConfig, id::ClusterId, marker::Version, peering::BgpKey,
    resource::Resource,
};
use trunkline_entities::accounts::audit::{self, Event};

use crate::{Context, Result};

/// Returns a connection's key, if it has one and the caller has `ViewSecrets` on the connection.
pub(crate) async fn reveal_key(context: &Context, resource: &Resource) -> Result<Option<BgpKey>> {
    let sealed = resource
        .spec
        .connection()
        .and_then(|connection| connection.key.as_ref());
    let Some(sealed) = sealed else {
        return Ok(None);
    };
    if !context
        .caller
        .may(Permission::ViewSecrets, resource.target())
    {
        return Ok(None);
    }
    let action = format!("{}.ReadKey", resource.kind());
    record_read(context, Event::on_resource(&action, resource)).await?;
    Ok(Some(context.store().cipher().open(sealed)?))
}

/// Records that the caller reads a cluster's config, which holds the keys of all its connections,
/// and passes the config on. The caller's permission must have been checked already.
pub(crate) async fn reveal_config(
    context: &Context,
    cluster: &ClusterId,
    version: Version,
    config: ClusterConfig,
) -> Result<ClusterConfig> {
    if context.caller.is_agent_of(cluster) {
        return Ok(config);
    }
    let keyed = config
        .connections
        .iter()
        .filter(|(_, connection)| connection.peering.key.is_some());
    let ids: Vec<_> = keyed.map(|(id, _)| id).collect();
    if !ids.is_empty() {
        let read = json!({"version": version.to_string(), "connectionIds": ids});
        let event = Event::new("cluster.ReadKeys", cluster).changing(None, Some(read))?;
        record_read(context, event).await?;
    }
    Ok(config)
}

async fn record_read(context: &Context, event: Event) -> Result<()> {
    let tx = context.store().begin().await?;
    audit::record(&tx, &context.caller.subject, event).await?;
    Ok(tx.commit().await?)
}
