//! `render` and `deploy`: a config file, once, with no server.

use std::path::PathBuf;

use anyhow::ensure;
use futures::future::join_all;
use trunkline_config_file::{Loaded, Sources, load};
use trunkline_device::{Commands, Devices, preview};
use trunkline_domain::{
    config::ClusterConfig,
    id::{ClusterId, DeviceName},
    listed,
};

use crate::{
    from_file::{Claim, Keeper, Protected, Setback},
    survey,
};

#[derive(clap::Args)]
pub struct File {
    /// Such as config.yaml
    file: PathBuf,
    /// May be given several times [default: all in the inventory]
    #[arg(long = "cluster", value_name = "ID")]
    clusters: Vec<ClusterId>,
}

#[derive(clap::Args)]
pub struct DeployOptions {
    #[command(flatten)]
    file: File,
    /// Reads the devices and prints what would run on each, but changes nothing
    #[arg(long)]
    dry_run: bool,
    /// Also changes devices whose config came from the API, another installation or a person
    #[arg(long, conflicts_with = "dry_run")]
    overwrite: bool,
}

impl File {
    pub fn render(&self) -> anyhow::Result<()> {
        let loaded = self.load()?;
        let mut text = String::new();
        for (cluster, config) in &loaded.configs {
            for device in &config.topology.devices {
                text += &format!(
                    "== {cluster}, {}\n{}\n",
                    device.name,
                    preview(config, device)
                );
            }
        }
        Ok(trunkline_runtime::print(text.as_bytes())?)
    }

    fn load(&self) -> anyhow::Result<Loaded> {
        let mut loaded = load(&self.file, &mut Sources::default())?;
        if let Some(unknown) = self
            .clusters
            .iter()
            .find(|cluster| !loaded.configs.contains_key(cluster))
        {
            anyhow::bail!(
                "--cluster: the inventory has no cluster {unknown}; use one of: {}",
                listed(loaded.configs.keys())
            );
        }
        loaded
            .configs
            .retain(|cluster, _| self.clusters.is_empty() || self.clusters.contains(cluster));
        Ok(loaded)
    }
}

impl DeployOptions {
    /// Each cluster is a transaction of its own.
    pub async fn run(&self, drivers: &Devices, skipped: &[DeviceName]) -> anyhow::Result<()> {
        let loaded = self.file.load()?;
        if let Some(unknown) = skipped
            .iter()
            .find(|name| loaded.inventory.device(name).is_none())
        {
            anyhow::bail!("--skip: the inventory has no device {unknown}");
        }
        let visits = loaded
            .configs
            .iter()
            .map(|(cluster, config)| self.visit(drivers, &loaded, cluster, config, skipped));
        let outcomes = join_all(visits).await;
        let mut failed = Vec::new();
        let mut text = String::new();
        for (cluster, outcome) in loaded.configs.keys().zip(outcomes) {
            match outcome {
                Ok(commands) if commands.is_empty() => {
                    text += &format!("== {cluster}: nothing to change\n")
                }
                Ok(commands) => {
                    let verb = if self.dry_run { "would run" } else { "ran" };
                    text.extend(commands.iter().map(|(device, lines)| {
                        format!("== {cluster}, {device}: {verb}\n{lines}\n")
                    }));
                }
                Err(setback) => {
                    text += &format!("== {cluster}: FAILED: {setback}\n");
                    failed.push(cluster);
                }
            }
        }
        trunkline_runtime::print(text.as_bytes())?;
        ensure!(failed.is_empty(), "the file is not on {}", listed(failed));
        Ok(())
    }

    async fn visit(
        &self,
        drivers: &Devices,
        loaded: &Loaded,
        cluster: &ClusterId,
        config: &ClusterConfig,
        skipped: &[DeviceName],
    ) -> Result<Commands, Setback> {
        if self.dry_run {
            let devices: Vec<_> = config
                .topology
                .devices
                .iter()
                .filter(|device| !skipped.contains(&device.name))
                .cloned()
                .collect();
            let file = &loaded.wanted.estate;
            let protected =
                Protected::on_devices(survey::markers(drivers, &devices).await?.values(), file);
            protected
                .require_kept(drivers, &devices, config, file)
                .await?;
            return Ok(survey::commands(drivers, &devices, config).await?);
        }
        let claim = if self.overwrite {
            Claim::Overwrite
        } else {
            Claim::IfUnchanged
        };
        Ok(Keeper::new(cluster.clone(), claim)
            .deploy(drivers, loaded, skipped)
            .await?
            .commands)
    }
}
