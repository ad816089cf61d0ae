//! Takes a cluster over from a config file, once that changes nothing on any device.

use trunkline_client::Result;
use trunkline_device::Failure;
use trunkline_domain::{
    id::ClusterId,
    listed,
    marker::{Epoch, Marker},
};
use trunkline_wire::{agent::NewestConfig, migration::TakeOverRequest};

use crate::{Agent, attempt::clip, survey};

/// Enough to see what is missing. `plan` prints the rest.
const SHOWN_BYTES: usize = 300;

/// Returns whether the cluster is the API's now, which ends the lease. Until then the devices are only read.
pub async fn attempt(agent: &Agent, cluster: &ClusterId, epoch: Epoch) -> Result<bool> {
    let NewestConfig { version, out_of_service_devices, config } = agent.api.newest_config(cluster).await?;
    let mut devices = config.topology.devices.clone();
    devices.retain(|device| !out_of_service_devices.contains(&device.name));
    // The markers come first, so that any deploy from the file after them shows.
    let look = async {
        Ok::<_, Failure>((
            survey::markers(&agent.devices, &devices).await?,
            survey::commands(&agent.devices, &devices, &config).await?,
        ))
    };
    let Ok((mut markers, commands)) =
        look.await.inspect_err(|failure| tracing::warn!("cannot take over from the file: {failure}"))
    else {
        return Ok(false);
    };
    if !commands.is_empty() {
        tracing::warn!(version, "not taking over from the file yet: that would change {}", listed(commands.keys()));
    }
    let marker = |name| (format!("{name}"), markers.remove(name).unwrap_or_else(Marker::of_unknown_config));
    let request = TakeOverRequest {
        epoch,
        version,
        markers: devices.iter().map(|device| &device.name).map(marker).collect(),
        commands: commands.into_iter().map(|(device, text)| (device.to_string(), clip(text, SHOWN_BYTES))).collect(),
    };
    let taken = agent.api.take_over(cluster, &request).await?.changed;
    if taken {
        tracing::info!(version, "took over from the file");
    }
    Ok(taken)
}
