//! Looks at devices before they change hands, and changes nothing.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use trunkline_device::{Commands, Devices, Failure};
use trunkline_domain::{config::ClusterConfig, id::DeviceName, inventory::Device, marker::Marker};

/// Of the devices that have one.
pub async fn markers(
    drivers: &Devices,
    devices: &[Device],
) -> Result<BTreeMap<DeviceName, Marker>, Failure> {
    let found = try_join_all(devices.iter().map(|device| drivers.check(device))).await?;
    Ok(devices
        .iter()
        .zip(found)
        .filter_map(|(device, marker)| Some((device.name.clone(), marker?)))
        .collect())
}

/// What the config would run on each device that does not have it.
pub async fn commands(
    drivers: &Devices,
    devices: &[Device],
    config: &ClusterConfig,
) -> Result<Commands, Failure> {
    let previews = try_join_all(devices.iter().map(|device| drivers.plan(device, config))).await?;
    let named = devices
        .iter()
        .zip(previews)
        .map(|(device, preview)| (device.name.clone(), preview.commands));
    Ok(named.filter(|(_, commands)| !commands.is_empty()).collect())
}

/// The trunks and the announcements that the config would take off the devices.
pub async fn removed_links(
    drivers: &Devices,
    devices: &[Device],
    config: &ClusterConfig,
) -> Result<Vec<String>, Failure> {
    let previews = try_join_all(devices.iter().map(|device| drivers.plan(device, config))).await?;
    Ok(previews
        .into_iter()
        .flat_map(|preview| preview.removed_links)
        .collect())
}
