//! Remembers what a config file said when it was last applied or exported, so that `apply` can tell
//! the file's edits from changes that were made through the API.

use std::collections::BTreeSet;

use trunkline_domain::{
    access::Permission,
    peering::HIDDEN,
    resource::{Connection, Resource, Spec},
};
use trunkline_entities::{
    db::cipher::Cipher,
    resources::baselines::{self, EarlierKey, EarlierState},
};
use trunkline_wire::{migration::*, resource::Empty};

use crate::{Context, Result, request::Parsed};

/// Returns what a config file said when it was last applied or exported, which needs `Inspect`.
pub async fn get(context: &Context, body: &Parsed<FileOrigin>) -> Result<Baseline> {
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

/// Records the entries of a config file that have been applied, which needs `Provision`.
pub async fn record(context: &Context, body: &Parsed<RecordBaselineRequest>) -> Result<Empty> {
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

/// Returns a resource's earlier state, with the digest of the BGP key that it had then. If the
/// connection still has that key, the key is shown as hidden.
fn with_key_digest(state: EarlierState, cipher: &Cipher) -> Result<Resource> {
    let mut resource = state.resource;
    if let Spec::Connection(Connection { key: Some(key), .. }) = &mut resource.spec {
        key.0 = match state.key {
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
