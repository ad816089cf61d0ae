//! Takes a cluster over from a config file, as soon as the API's config would change nothing on any
//! of its devices.

use trunkline_client::Result;
use trunkline_device::Failure;
use trunkline_domain::{
    id::ClusterId,
    listed,
    marker::{Epoch, Marker},
};
use trunkline_wire::{agent::NewestConfig, migration::TakeOverRequest};

use crate::{Agent, report::truncate, survey};

/// The limit for one device's commands in a request. It is enough to show what differs, and
/// `trunkline-agent plan` prints the rest.
const MAX_COMMAND_BYTES: usize = 300;

/// Compares the devices with the newest config, and sends the result to the API. Returns whether
/// the API has taken the cluster over, which ends the lease. The devices are only read.
pub async fn attempt(agent: &Agent, cluster: &ClusterId, epoch: Epoch) -> Result<bool> {
    let newest = agent.api.newest_config(cluster, false).await?;
    let has_waiting_orders = newest.has_waiting_orders;
    let Some(mut request) = compare(agent, epoch, newest).await else {
        return Ok(false);
    };
    // Orders that wait for the takeover are on the devices only if the file has come to say the
    // same. Otherwise the agent compares without them, and they are deployed after the takeover.
    if !request.commands.is_empty() && has_waiting_orders {
        let without_orders = agent.api.newest_config(cluster, true).await?;
        let Some(second_request) = compare(agent, epoch, without_orders).await else {
            return Ok(false);
        };
        request = TakeOverRequest {
            without_waiting_orders: true,
            ..second_request
        };
    }
    let version = request.version;
    if !request.commands.is_empty() {
        let devices = listed(request.commands.keys());
        tracing::warn!(
            version,
            "not taking over from the file yet: that would change {devices}"
        );
    }
    let taken_over = agent.api.take_over(cluster, &request).await?.changed;
    if taken_over {
        tracing::info!(version, "took over from the file");
    }
    Ok(taken_over)
}

/// Compares the devices in service with a config. Returns `None` if a device cannot be read.
async fn compare(agent: &Agent, epoch: Epoch, newest: NewestConfig) -> Option<TakeOverRequest> {
    let NewestConfig {
        version,
        out_of_service_devices,
        config,
        ..
    } = newest;
    let mut devices = config.topology.devices.clone();
    devices.retain(|device| !out_of_service_devices.contains(&device.name));
    let log_failure =
        |failure: &Failure| tracing::warn!("cannot take over from the file: {failure}");
    // The markers are read first, so that any later deploy from the file shows as a changed marker.
    let mut markers = survey::markers(&agent.devices, &devices)
        .await
        .inspect_err(log_failure)
        .ok()?;
    let commands = survey::commands(&agent.devices, &devices, &config)
        .await
        .inspect_err(log_failure)
        .ok()?;
    let markers = devices.iter().map(|device| {
        let marker = markers
            .remove(&device.name)
            .unwrap_or_else(Marker::of_unknown_config);
        (device.name.to_string(), marker)
    });
    Some(TakeOverRequest {
        epoch,
        version,
        markers: markers.collect(),
        commands: commands
            .into_iter()
            .map(|(device, text)| (device.to_string(), truncate(text, MAX_COMMAND_BYTES)))
            .collect(),
        without_waiting_orders: false,
    })
}
