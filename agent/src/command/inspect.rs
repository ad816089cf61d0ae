//! The commands `check` and `plan`. They read the devices, take no lease and change nothing.

use anyhow::ensure;
use futures::{StreamExt, stream};
use trunkline_client::Client;
use trunkline_device::{Devices, Failure};
use trunkline_domain::{config::ClusterConfig, id::ClusterId, inventory::Device, listed, put};

const MAX_CONCURRENT_READS: usize = 16;

#[derive(Clone, Copy)]
pub enum Inspection {
    Check,
    Plan,
}

/// What an inspection has found on one device.
struct Finding {
    text: String,
    has_unsafe_settings: bool,
}

/// Prints each device's result as it arrives. It fails if a device in service could not be read, and
/// `check` also fails if one has an unsafe setting.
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
    let mut unsafe_devices = Vec::new();
    while let Some((cluster, newest, device, result)) = reads.next().await {
        let out_of_service = newest.out_of_service_devices.contains(&device.name);
        let note = if out_of_service {
            " (out of service)"
        } else {
            ""
        };
        match &result {
            _ if out_of_service => {}
            Err(_) => unreadable.push(&device.name),
            Ok(finding) if finding.has_unsafe_settings => unsafe_devices.push(&device.name),
            Ok(_) => {}
        }
        let text = match result {
            Ok(finding) => finding.text,
            Err(failure) => format!("FAILED: {}", failure.message),
        };
        match inspection {
            Inspection::Check => println!("{cluster} {}{note}: {text}", device.name),
            Inspection::Plan => println!(
                "== {cluster} version {}, {}{note}: {text}",
                newest.version, device.name
            ),
        }
    }
    ensure!(unreadable.is_empty(), "cannot read {}", listed(unreadable));
    ensure!(
        unsafe_devices.is_empty(),
        "nothing new is placed on {} until the settings above are corrected",
        listed(unsafe_devices)
    );
    Ok(())
}

async fn inspect_device(
    drivers: &Devices,
    device: &Device,
    config: &ClusterConfig,
    inspection: Inspection,
) -> Result<Finding, Failure> {
    match inspection {
        Inspection::Check => check(drivers, device, config).await,
        Inspection::Plan => plan(drivers, device, config).await,
    }
}

async fn check(
    drivers: &Devices,
    device: &Device,
    config: &ClusterConfig,
) -> Result<Finding, Failure> {
    let (marker, survey) = drivers.survey(device, config).await?;
    let has_unsafe_settings = !survey.unsafe_settings.is_empty();
    let verdict = if has_unsafe_settings { "UNSAFE" } else { "ok" };
    let mut text = match marker {
        Some(marker) => format!(
            "{verdict}, version {} of installation {}, epoch {}\n",
            marker.version, marker.installation, marker.epoch
        ),
        None => format!("{verdict}, no marker yet\n"),
    };
    for setting in &survey.unsafe_settings {
        put!(text, "  unsafe: {setting}");
    }
    if survey.cannot_track_routes {
        put!(
            text,
            "  too old: `trackStaticRoutes` needs FRR 9.1 or later."
        );
    }
    for found in &survey.hand_built {
        put!(text, "  left alone: {found}");
    }
    Ok(Finding {
        text: text.trim_end().to_owned(),
        has_unsafe_settings,
    })
}

async fn plan(
    drivers: &Devices,
    device: &Device,
    config: &ClusterConfig,
) -> Result<Finding, Failure> {
    let preview = drivers.plan(device, config).await?;
    let text = match (preview.refusal, preview.commands.trim_end()) {
        (Some(refusal), _) => format!("would be refused. {}", refusal.message),
        (None, "") => "nothing to change".to_owned(),
        (None, commands) => format!("would run\n{commands}\n"),
    };
    Ok(Finding {
        text,
        has_unsafe_settings: false,
    })
}
