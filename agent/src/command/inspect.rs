//! `check` and `plan`: they read the devices, take no lease and change nothing.

use anyhow::ensure;
use futures::{StreamExt, stream};
use trunkline_client::Client;
use trunkline_device::{Devices, Failure};
use trunkline_domain::{config::ClusterConfig, id::ClusterId, inventory::Device, listed};

const AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub enum Inspection {
    Check,
    Plan,
}

/// Prints as it goes, and fails if a device in service could not be read. With no `clusters` it takes all.
pub async fn run(
    api: &Client,
    drivers: &Devices,
    clusters: &[ClusterId],
    what: Inspection,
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
    let mut wanted = Vec::new();
    for cluster in allowed
        .iter()
        .filter(|cluster| clusters.is_empty() || clusters.contains(cluster))
    {
        wanted.push((cluster, api.newest_config(cluster, false).await?));
    }
    let visits = wanted.iter().flat_map(|(cluster, newest)| {
        newest
            .config
            .topology
            .devices
            .iter()
            .map(move |device| async move {
                (
                    cluster,
                    newest,
                    device,
                    visit(drivers, device, &newest.config, what).await,
                )
            })
    });
    let mut visits = stream::iter(visits).buffered(AT_ONCE);
    let mut unread = Vec::new();
    while let Some((cluster, newest, device, outcome)) = visits.next().await {
        let skipped = newest.out_of_service_devices.contains(&device.name);
        let note = if skipped { " (out of service)" } else { "" };
        unread.extend((outcome.is_err() && !skipped).then_some(&device.name));
        let said = outcome.unwrap_or_else(|failure| format!("FAILED: {}", failure.message));
        match what {
            Inspection::Check => println!("{cluster} {}{note}: {said}", device.name),
            Inspection::Plan => println!(
                "== {cluster} version {}, {}{note}: {said}",
                newest.version, device.name
            ),
        }
    }
    ensure!(unread.is_empty(), "cannot read {}", listed(unread));
    Ok(())
}

async fn visit(
    drivers: &Devices,
    device: &Device,
    config: &ClusterConfig,
    what: Inspection,
) -> Result<String, Failure> {
    Ok(match what {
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
