//! Gives `apply`, `export` and an agent with a config file the whole installation's resources, to
//! compare the file with.

use std::collections::BTreeMap;

use trunkline_domain::{
    access::Permission,
    id::ResourceId,
    peering::HIDDEN,
    resource::{Connection, Kind, Spec},
};
use trunkline_entities::{
    accounts::{folders, organizations},
    billing::activations,
    clusters::inventory,
    db::page::PageRequest,
    resources::{self, StoredResource, baselines},
};
use trunkline_wire::migration::*;

use crate::{Context, Result, request::Parsed};

/// Returns every trunk, connection, network and routing instance with its ports and VLANs, which
/// needs `Inspect`. Each BGP key is replaced by its digest.
pub async fn get(context: &Context) -> Result<Snapshot> {
    context.require(Permission::Inspect)?;
    let tx = context.store().snapshot().await?;
    let taken_at = baselines::database_time(&tx).await?;
    let activated = activations::dates(&tx).await?;
    let folders = folders::list(&tx, None, None, PageRequest::ALL).await?;
    let mut folders_by_owner = BTreeMap::<_, BTreeMap<_, _>>::new();
    for folder in folders.items {
        folders_by_owner
            .entry(folder.organization_id)
            .or_default()
            .insert(folder.name.to_string(), folder.id);
    }
    let show_organization = |organization: organizations::Organization| SnapshotOrganization {
        folders: folders_by_owner
            .remove(&organization.id)
            .unwrap_or_default(),
        id: organization.id,
        name: organization.name.to_string(),
        quotas: organization.limits,
    };
    let cipher = context.store().cipher();
    let show_resource = |stored: StoredResource| {
        let StoredResource {
            mut resource,
            status,
            held_by,
        } = stored;
        let mut key_digest = None;
        if let Spec::Connection(Connection { key: Some(key), .. }) = &mut resource.spec {
            key_digest = Some(cipher.digest_key(resource.id.as_str(), cipher.open(key)?.expose()));
            key.0 = HIDDEN.to_owned();
        }
        let activated_at = activated.get(&resource.id).copied();
        Ok(SnapshotResource {
            resource,
            status,
            operation_id: held_by,
            activated_at,
            key_digest,
        })
    };
    let mut stored = resources::all(&tx).await?;
    stored.retain(|stored| {
        !matches!(
            stored.resource.kind(),
            Kind::Subnet | Kind::Ticket | Kind::Maintenance
        )
    });
    let organizations = organizations::list(&tx, None, PageRequest::ALL)
        .await?
        .items;
    Ok(Snapshot {
        installation_id: inventory::marked_as(&tx).await?,
        organizations: organizations.into_iter().map(show_organization).collect(),
        taken_at,
        resources: stored
            .into_iter()
            .map(show_resource)
            .collect::<Result<_>>()?,
    })
}

/// Says which connections have other BGP keys than the given ones, which needs `Provision`. This
/// reveals no more than an update with `validateOnly` does.
pub async fn compare_keys(
    context: &Context,
    body: &Parsed<CompareKeysRequest>,
) -> Result<DifferingKeys> {
    context.require(Permission::Provision)?;
    let mut keys = body.strict()?.keys;
    let key_digests = keys
        .iter()
        .map(|(id, key)| (id.clone(), context.store().cipher().digest_key(id, key)))
        .collect();
    let ids: Vec<ResourceId> = keys.keys().filter_map(|id| id.parse().ok()).collect();
    for StoredResource { resource, .. } in resources::get_many(context.db(), &ids).await? {
        let Some(sealed) = resource
            .spec
            .connection()
            .and_then(|connection| connection.key.as_ref())
        else {
            continue;
        };
        if keys[resource.id.as_str()] == context.store().cipher().open(sealed)?.expose() {
            keys.remove(resource.id.as_str());
        }
    }
    Ok(DifferingKeys {
        connection_ids: keys.into_keys().collect(),
        key_digests,
    })
}
