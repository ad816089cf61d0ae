//! The commands `check` and `plan`. They read the devices, take no lease and change nothing.

use anyhow::ensure;
use futures::{StreamExt, stream};
use trunkline_client::Client;
use trunkline_device::{Devices, Failure};
use trunkline_domain::{config::ClusterConfig, id::ClusterId, inventory::Device, listed};

const MAX_CONCURRENT_READS: usize = 16;

#[derive(Clone, Copy)]
pub enum Inspection {
    Check,
    Plan,
}

/// Prints each device's result as it arrives, and fails if a device in service could not be read.
/// If `clusters` is empty, it inspects every cluster that the token allows.
pub async fn run(
    api: &Client,
    drivers: &Devices,
    clusters: &[ClusterId],
    inspection: Inspection,
) -> anyhow::Result<()> {
    let allowed = api.agent_clusters().await?;
    ensure!(
        !allowed.is_empty(),
        "there is no cluster that this token may deploy; store an inventory first"
    );
    if let Some(unknown) = clusters.iter().find(|cluster| !allowed.contains(cluster)) {
        anyhow::bail!(
            "--cluster: this token has no cluster {unknown}; use one of: {}",
            listed(&allowed)
        );
    }
    let mut configs = Vec::new();
    for cluster in &allowed {
        if clusters.is_empty() || clusters.contains(cluster) {
            configs.push((cluster, api.newest_config(cluster, false).await?));
        }
    }
    let reads = configs.iter().flat_map(|(cluster, newest)| {
        let devices = newest.config.topology.devices.iter();
        devices.map(move |device| async move {
            let result = inspect_device(drivers, device, &newest.config, inspection).await;
            (cluster, newest, device, result)
        })
    });
    let mut reads = stream::iter(reads).buffered(MAX_CONCURRENT_READS);
    let mut unreadable = Vec::new();
    while let Some((cluster, newest, device, result)) = reads.next().await {
        let out_of_service = newest.out_of_service_devices.contains(&device.name);
        let note = if out_of_service {
            " (out of service)"
        } else {
            ""
        };
        if result.is_err() && !out_of_service {
            unreadable.push(&device.name);
        }
        let text = result.unwrap_or_else(|failure| format!("FAILED: {}", failure.message));
        match inspection {
            Inspection::Check => println!("{cluster} {}{note}: {text}", device.name),
            Inspection::Plan => println!(
                "== {cluster} version {}, {}{note}: {text}",
                newest.version, device.name
            ),
        }
    }
    ensure!(unreadable.is_empty(), "cannot read {}", listed(unreadable));
    Ok(())
}

/// Reads one device, and returns the text to print for it.
async fn inspect_device(
    drivers: &Devices,
    device: &Device,
    config: &ClusterConfig,
    inspection: Inspection,
) -> Result<String, Failure> {
    Ok(match inspection {
        Inspection::Check => match drivers.check(device).await? {
            Some(marker) => {
                format!(
                    "ok, version {} of installation {}, epoch {}",
                    marker.version, marker.installation, marker.epoch
                )
            }
            None => "ok, no marker yet".to_owned(),
        },
        Inspection::Plan => match drivers.plan(device, config).await?.commands.trim_end() {
            "" => "nothing to change".to_owned(),
            commands => format!("would run\n{commands}\n"),
        },
    })
}
