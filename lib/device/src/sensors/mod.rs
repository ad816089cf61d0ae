//! Reads a device for monapp: either the counters and sessions of all its links at once, or one
//! connection's routes. Nothing here changes a device.

mod linux;
mod sim;
mod snmp;

use std::{collections::BTreeMap, io, time::Duration};

pub use snmp::{AuthProtocol, PrivProtocol, Snmp, SnmpSettingError};
use trunkline_domain::{
    id::ResourceId,
    inventory::{Connect, Device, Model},
    looking_glass::LookingGlass,
    telemetry::{Place, Reading, Watched, Watchlist},
};

use crate::{Access, Failure, Simulator, ssh::Ssh};

/// The reading of each trunk or connection. A link that the device does not show has no entry.
pub type Readings = BTreeMap<ResourceId, Reading>;

/// The entry point for monitoring devices of any model.
pub struct Sensors {
    simulator: Option<Simulator>,
    ssh: Ssh,
    ssh_user: Option<String>,
    snmp: Option<Snmp>,
    timeout: Duration,
}

impl Sensors {
    /// `ssh_user` replaces the user in the inventory, so that monitoring does not need an account
    /// that may configure the device.
    pub fn new(access: Access, ssh_user: Option<String>) -> io::Result<Self> {
        let ssh = Ssh::new(&access)?.without_sudo();
        let timeout = access.timeout;
        Ok(Self {
            ssh,
            ssh_user,
            simulator: access.sim_dir.map(Simulator::new),
            snmp: None,
            timeout,
        })
    }

    /// Sets the SNMP credentials, without which vendor devices cannot be read.
    pub fn with_snmp(self, snmp: Option<Snmp>) -> Self {
        Self { snmp, ..self }
    }

    pub async fn read(&self, list: &Watchlist) -> Result<Readings, Failure> {
        let device = &list.device;
        match (&device.connect, &device.model) {
            (Connect::Sim, _) => sim::read(self.simulator(device)?, list).await,
            (Connect::Ssh { .. }, Model::Linux) => {
                linux::read(&self.ssh, &self.with_monitoring_user(device), list).await
            }
            (Connect::Ssh { host, .. }, Model::Vendor(series, _)) => {
                let advice = "This model is read over SNMP. Set --snmp-user or --snmp-community.";
                let snmp = self
                    .snmp
                    .as_ref()
                    .ok_or_else(|| Failure::unreachable(device, advice))?;
                snmp::read(snmp, host, series.vendor, list, self.timeout).await
            }
        }
    }

    /// Reads one connection's routes and neighbors from its edge.
    pub async fn looking_glass(
        &self,
        edge: &Device,
        connection: &Watched,
    ) -> Result<LookingGlass, Failure> {
        let Place::Connection { handoff_vlan, .. } = connection.place else {
            return Ok(LookingGlass::without_routes(
                "A trunk has no routes. Look at one of its connections.",
                Vec::new(),
            ));
        };
        match (&edge.connect, &edge.model) {
            (Connect::Sim, _) => sim::looking_glass(self.simulator(edge)?, edge, connection).await,
            (Connect::Ssh { .. }, Model::Linux) => {
                linux::looking_glass(
                    &self.ssh,
                    &self.with_monitoring_user(edge),
                    handoff_vlan,
                    &connection.place.peers(),
                )
                .await
            }
            // Only the neighbors can be read here. Monapp has no login on vendor devices, and their
            // MIBs do not list the routes that a peer is sent.
            (Connect::Ssh { .. }, Model::Vendor(..)) => {
                let list = Watchlist {
                    device: edge.clone(),
                    links: vec![connection.clone()],
                };
                let readings = self.read(&list).await?;
                let neighbors = readings
                    .into_values()
                    .flat_map(|reading| reading.state.into_neighbors())
                    .collect();
                let reason = "Routes are not available on this model of router. The connection's health has their counts.";
                Ok(LookingGlass::without_routes(reason, neighbors))
            }
        }
    }

    fn simulator(&self, device: &Device) -> Result<&Simulator, Failure> {
        self.simulator
            .as_ref()
            .ok_or_else(|| Failure::unreachable(device, "The device is simulated. Set --sim-dir."))
    }

    fn with_monitoring_user(&self, device: &Device) -> Device {
        let mut device = device.clone();
        if let Connect::Ssh { user, .. } = &mut device.connect
            && let Some(monitoring_user) = &self.ssh_user
        {
            user.clone_from(monitoring_user);
        }
        device
    }
}
