//! What `apply`, `export` and an agent with a config file need beyond the tenants' routes.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    access::Permission,
    id::ResourceId,
    peering::HIDDEN,
    resource::{Connection, Kind, Resource, Spec},
};
use trunkline_entities::{
    accounts::{folders, organizations},
    billing::activations,
    clusters::{Mirror, comparisons, inventory},
    db::{cipher::Cipher, page::PageRequest},
    resources::{
        self, Stored,
        baselines::{self, EarlierKey, EarlierState},
    },
};
use trunkline_wire::{Int64, migration::*, resource::Empty};

use crate::{
    Context, Result,
    request::{Parsed, parse_id},
};

/// Get every trunk, connection, network and routing instance, with their ports and VLANs.
pub async fn snapshot(context: &Context) -> Result<Snapshot> {
    context.require(Permission::Inspect)?;
    let tx = context.store().snapshot().await?;
    let taken_at = baselines::now(&tx).await?;
    let activated = activations::dates(&tx).await?;
    let folders = folders::list(&tx, None, None, PageRequest::ALL).await?;
    let mut by_owner = BTreeMap::<_, BTreeMap<_, _>>::new();
    for folder in folders.items {
        by_owner
            .entry(folder.organization_id)
            .or_default()
            .insert(folder.name.to_string(), folder.id);
    }
    let organization = |organizations::Organization {
                            id, name, limits, ..
                        }| SnapshotOrganization {
        folders: by_owner.remove(&id).unwrap_or_default(),
        id,
        name: name.to_string(),
        quotas: limits,
    };
    let cipher = context.store().cipher();
    let show = |Stored {
                    mut resource,
                    status,
                    held_by,
                }| {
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
    Ok(Snapshot {
        installation_id: inventory::marked_as(&tx).await?,
        organizations: organizations::list(&tx, None, PageRequest::ALL)
            .await?
            .items
            .into_iter()
            .map(organization)
            .collect(),
        taken_at,
        resources: stored.into_iter().map(show).collect::<Result<_>>()?,
    })
}

/// Get what a config file said when it was last applied or exported.
pub async fn baseline(context: &Context, body: &Parsed<FileOrigin>) -> Result<Baseline> {
    context.require(Permission::Inspect)?;
    let FileOrigin {
        file_name,
        exported_at,
        exported_during,
    } = body.strict()?;
    let file = baselines::File::new(file_name, exported_at);
    let tx = context.store().snapshot().await?;
    let mut baseline = Baseline {
        folder_paths: baselines::folder_paths(&tx, &file).await?,
        ..Baseline::default()
    };
    for entry in baselines::applied(&tx, &file).await? {
        match entry.resource {
            Some(resource) => baseline.listed.push(resource),
            None => baseline.dropped.push(entry.id.clone()),
        }
        baseline
            .of_other_files
            .extend(entry.is_of_other_file.then_some(entry.id));
    }
    if exported_at.is_none() {
        baseline
            .listed
            .extend(baselines::deleted_without_record(&tx).await?);
        baseline.uncertain = baselines::changed_without_record(&tx).await?;
    }
    for state in baselines::earlier_states(&tx, &file, &exported_during).await? {
        let was_exported = state.existed && exported_at.is_some();
        let list = if was_exported {
            &mut baseline.listed
        } else {
            &mut baseline.unlisted
        };
        list.push(with_key_digest(state, context.store().cipher())?);
    }
    let folders: BTreeSet<_> = baseline
        .listed
        .iter()
        .map(|resource| &resource.folder_id)
        .collect();
    for folder in baselines::deleted_folders(&tx, folders).await? {
        baseline.deleted_folders.push(DeletedFolder {
            id: folder.id.parse()?,
            organization_id: folder.organization_id.parse()?,
            organization: folder.organization,
            name: folder.name,
        });
    }
    Ok(baseline)
}

/// Record the entries of a config file that have been applied.
pub async fn record_baseline(
    context: &Context,
    body: &Parsed<RecordBaselineRequest>,
) -> Result<Empty> {
    context.require(Permission::Provision)?;
    let RecordBaselineRequest {
        file_name,
        exported_at,
        listed,
        dropped,
        folder_paths,
    } = body.strict()?;
    let file = baselines::File::new(file_name, exported_at);
    baselines::record(context.db(), &file, &listed, &dropped).await?;
    if let Some(paths) = folder_paths {
        baselines::record_folder_paths(context.db(), &file, &paths).await?;
    }
    Ok(Empty {})
}

/// Say which connections have other BGP keys than these.
///
/// It tells no more than an Update with `validateOnly` does.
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
    for Stored { resource, .. } in resources::get_many(context.db(), &ids).await? {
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

/// Say that a config file feeds a cluster's devices.
///
/// The server then deploys nothing there, and the caller's own orders finish without a deploy. It ends when an agent
/// with the source `api` or `import` finds the devices equal to the newest version.
pub async fn mirror(context: &Context, id: &str, body: &Parsed<MirrorRequest>) -> Result<Switched> {
    context.require(Permission::Operate)?;
    context.require(Permission::Provision)?;
    let cluster = parse_id("cluster", id)?;
    let MirrorRequest {
        installation_id,
        epoch,
    } = body.strict()?;
    let mirror = Mirror {
        subject: context.caller.subject.clone(),
        epoch,
    };
    Ok(Switched {
        changed: context
            .workflows()
            .rollout
            .mirrors
            .start(&cluster, &installation_id, mirror)
            .await?,
    })
}

/// List how the API differs from the config file, on each cluster that one feeds.
pub async fn differences(context: &Context) -> Result<Comparisons> {
    context.require(Permission::Inspect)?;
    let show = |comparisons::Comparison {
                    cluster,
                    compared_at,
                    differing_since,
                    findings,
                }| Comparison {
        cluster_id: cluster.to_string(),
        version: Int64(findings.version),
        compared_at: Some(compared_at),
        differing_since,
        difference_count: Int64(findings.total),
        differences: findings.differences,
        push_error: findings.push_error,
    };
    Ok(Comparisons {
        clusters: comparisons::all(context.db())
            .await?
            .into_iter()
            .map(show)
            .collect(),
    })
}

/// A key that stays hidden is the one that the connection has today.
fn with_key_digest(
    EarlierState {
        mut resource,
        key: earlier,
        ..
    }: EarlierState,
    cipher: &Cipher,
) -> Result<Resource> {
    if let Spec::Connection(Connection { key: Some(key), .. }) = &mut resource.spec {
        key.0 = match earlier {
            EarlierKey::Unchanged => HIDDEN.to_owned(),
            EarlierKey::Replaced(sealed) => {
                cipher.digest_key(resource.id.as_str(), cipher.open(&sealed)?.expose())
            }
            // This equals no key's digest.
            EarlierKey::Forgotten => "unknown".to_owned(),
        };
    }
    Ok(resource)
}
