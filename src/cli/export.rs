//! The command `trunkline export`, which writes what the API has as a config file.

use std::{
    collections::BTreeMap,
    fs::DirBuilder,
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use trunkline_client::Client;
use trunkline_config_file::{LiveState, export};
use trunkline_domain::{
    id::ResourceId,
    listed,
    peering::HIDDEN,
    resource::{Resource, Status},
};
use trunkline_wire::resource::collection;

use super::{connect::ApiOptions, output};

const MAX_CONCURRENT_READS: usize = 8;

#[derive(clap::Args)]
pub struct Export {
    /// Replaces this file, all at once [default: standard output]
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// Writes each BGP key to a file in this folder, which is relative to the config file. It takes the secretViewer role.
    /// Without it the keys stay hidden, which `apply` keeps but an agent refuses
    #[arg(long, value_name = "DIR")]
    key_dir: Option<String>,
    #[command(flatten)]
    api: ApiOptions,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        let live = LiveState::from(self.api.client()?.snapshot().await?);
        let config_dir = self
            .file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""));
        let mut key_files = BTreeMap::new();
        if let Some(dir) = &self.key_dir {
            let api = self.api.client()?;
            let api = api.with_timeouts(Duration::from_secs(30), Duration::from_secs(30));
            let keys = fetch_keys(&api, &live).await?;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(config_dir.join(dir))
                .with_context(|| format!("--key-dir: cannot create {dir}"))?;
            for (id, key) in keys {
                // A key's file is named after the connection's id, because names that differ only
                // in case would share a file on some file systems.
                let path = format!("{}/{id}.key", dir.trim_end_matches('/'));
                replace_file(&config_dir.join(&path), &format!("{key}\n"))?;
                key_files.insert(id, path);
            }
        }
        let text = export(&live, |resource| key_files.get(&resource.id).cloned()).to_yaml()?;
        if !live.held.is_empty() {
            let held = listed(live.held.keys().map(|id| live.estate.label(id)));
            eprintln!(
                "These are changing, so they have their old values, or are left out if they are new: {held}."
            );
        }
        let turned_off: Vec<_> = live
            .estate
            .resources
            .values()
            .filter(|resource| resource.spec != resource.spec.as_ordered())
            .map(|resource| live.estate.label(&resource.id))
            .collect();
        if !turned_off.is_empty() {
            eprintln!(
                "These are suspended or under test, which a file cannot say. An agent that deploys it turns them on: {}.",
                listed(turned_off)
            );
        }
        match &self.file {
            Some(file) => replace_file(file, &text),
            None => output::print(&text),
        }
    }
}

/// Returns the id and the BGP key of each connection that has a key. The snapshot hides keys, so
/// each connection is read with a request of its own.
async fn fetch_keys<'a>(
    api: &Client,
    live: &'a LiveState,
) -> anyhow::Result<Vec<(&'a ResourceId, String)>> {
    let is_new =
        |resource: &Resource| matches!(live.held.get(&resource.id), Some((Status::Creating, _)));
    let has_key = |resource: &&Resource| {
        resource
            .spec
            .connection()
            .is_some_and(|link| link.key.is_some())
            && !is_new(resource)
    };
    let fetch_key = async |resource: &'a Resource| {
        let connection: Value = api
            .get(&format!("{}/{}", collection(resource.kind()), resource.id))
            .await?;
        let label = live.estate.label(&resource.id);
        let key = connection["ipv4Peering"]["peerBgpMd5Key"].as_str();
        let key = key.with_context(|| format!("{label} has just lost its key; export again"))?;
        ensure!(
            key != HIDDEN,
            "--key-dir: this token may not see the key of {label}; it takes the secretViewer role"
        );
        Ok((&resource.id, key.to_owned()))
    };
    stream::iter(live.estate.resources.values().filter(has_key))
        .map(fetch_key)
        .buffered(MAX_CONCURRENT_READS)
        .try_collect()
        .await
}

/// Replaces a file atomically, so that an agent that watches it never sees half of it. An existing
/// file keeps its permissions, and only its owner may read a new one.
fn replace_file(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || {
        let dir = std::path::absolute(path)?.with_file_name("");
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
