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
    let newest = agent.api.newest_config(cluster, false).await?;
    let has_waiting_orders = newest.has_waiting_orders;
    let Some(mut request) = compare(agent, epoch, newest).await else {
        return Ok(false);
    };
    // The devices have a waiting order only if the file has come to say the same. Otherwise it follows the takeover.
    if !request.commands.is_empty() && has_waiting_orders {
        let Some(without) =
            compare(agent, epoch, agent.api.newest_config(cluster, true).await?).await
        else {
            return Ok(false);
        };
        request = TakeOverRequest {
            without_waiting_orders: true,
            ..without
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
    let taken = agent.api.take_over(cluster, &request).await?.changed;
    if taken {
        tracing::info!(version, "took over from the file");
    }
    Ok(taken)
}

/// Compares the devices with a config. `None` if one of them cannot be read.
async fn compare(agent: &Agent, epoch: Epoch, newest: NewestConfig) -> Option<TakeOverRequest> {
    let NewestConfig {
        version,
        out_of_service_devices,
        config,
        ..
    } = newest;
    let mut devices = config.topology.devices.clone();
    devices.retain(|device| !out_of_service_devices.contains(&device.name));
    // The markers come first, so that any deploy from the file after them shows.
    let look = async {
        Ok::<_, Failure>((
            survey::markers(&agent.devices, &devices).await?,
            survey::commands(&agent.devices, &devices, &config).await?,
        ))
    };
    let (mut markers, commands) = look
        .await
        .inspect_err(|failure| tracing::warn!("cannot take over from the file: {failure}"))
        .ok()?;
    let marker = |name| {
        (
            format!("{name}"),
            markers
                .remove(name)
                .unwrap_or_else(Marker::of_unknown_config),
        )
    };
    Some(TakeOverRequest {
        epoch,
        version,
        markers: devices
            .iter()
            .map(|device| &device.name)
            .map(marker)
            .collect(),
        commands: commands
            .into_iter()
            .map(|(device, text)| (device.to_string(), clip(text, SHOWN_BYTES)))
            .collect(),
        without_waiting_orders: false,
    })
}
