//! The only two ways in which a BGP key leaves the API. Each writes to the audit trail first, unless an agent reads.

use serde_json::json;
use trunkline_domain::{
    access::Permission, config::ClusterConfig, id::ClusterId, marker::Version, peering::BgpKey,
    resource::Resource,
};
use trunkline_entities::accounts::audit::{self, Event};

use crate::{Context, Result};

/// A connection's key, if it has one and the caller may see it.
pub(crate) async fn reveal_key(context: &Context, resource: &Resource) -> Result<Option<BgpKey>> {
    let sealed = resource
        .spec
        .connection()
        .and_then(|connection| connection.key.as_ref());
    let Some(sealed) = sealed.filter(|_| {
        context
            .caller
            .may(Permission::ViewSecrets, resource.target())
    }) else {
        return Ok(None);
    };
    record_read(
        context,
        Event::on_resource(&format!("{}.ReadKey", resource.kind()), resource),
    )
    .await?;
    Ok(Some(context.store().cipher().open(sealed)?))
}

/// A cluster's config, which has the keys of all its connections.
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
        record_read(
            context,
            Event::new("cluster.ReadKeys", cluster).changing(None, Some(read))?,
        )
        .await?;
    }
    Ok(config)
}

async fn record_read(context: &Context, event: Event) -> Result<()> {
    let tx = context.store().begin().await?;
    audit::record(&tx, &context.caller.subject, event).await?;
    Ok(tx.commit().await?)
}
