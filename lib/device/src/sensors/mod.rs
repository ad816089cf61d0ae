//! Reads a device: the counters and sessions of all its links at once, or one connection's routes. Nothing here
//! changes a device.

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

/// A link that the device does not show has no entry.
pub type Readings = BTreeMap<ResourceId, Reading>;

pub struct Sensors {
    simulator: Option<Simulator>,
    ssh: Ssh,
    ssh_user: Option<String>,
    snmp: Option<Snmp>,
    timeout: Duration,
}

impl Sensors {
    /// `ssh_user` replaces the inventory's, which has to be one who may configure the device.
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

    /// Vendor devices are read only with it.
    pub fn with_snmp(self, snmp: Option<Snmp>) -> Self {
        Self { snmp, ..self }
    }

    pub async fn read(&self, list: &Watchlist) -> Result<Readings, Failure> {
        let device = &list.device;
        match (&device.connect, &device.model) {
            (Connect::Sim, _) => sim::read(self.simulator(device)?, list).await,
            (Connect::Ssh { .. }, Model::Linux) => {
                linux::read(&self.ssh, &self.as_reader(device), list).await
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

    /// One connection's routes and neighbors, on its edge.
    pub async fn look(&self, edge: &Device, connection: &Watched) -> Result<LookingGlass, Failure> {
        let Place::Connection { handoff_vlan, .. } = connection.place else {
            return Ok(LookingGlass::without_routes(
                "A trunk has no routes. Look at one of its connections.",
                Vec::new(),
            ));
        };
        match (&edge.connect, &edge.model) {
            (Connect::Sim, _) => sim::look(self.simulator(edge)?, edge, connection).await,
            (Connect::Ssh { .. }, Model::Linux) => {
                linux::look(
                    &self.ssh,
                    &self.as_reader(edge),
                    handoff_vlan,
                    &connection.place.peers(),
                )
                .await
            }
            // Monapp has no login on vendor gear, and their MIBs do not list what a peer is sent.
            (Connect::Ssh { .. }, Model::Vendor(..)) => {
                let readings = self
                    .read(&Watchlist {
                        device: edge.clone(),
                        links: vec![connection.clone()],
                    })
                    .await?;
                let neighbors = readings
                    .into_values()
                    .flat_map(|reading| reading.state.into_neighbors())
                    .collect();
                let why = "Routes are not available on this model of router. The connection's health has their counts.";
                Ok(LookingGlass::without_routes(why, neighbors))
            }
        }
    }

    fn simulator(&self, device: &Device) -> Result<&Simulator, Failure> {
        self.simulator
            .as_ref()
            .ok_or_else(|| Failure::unreachable(device, "The device is simulated. Set --sim-dir."))
    }

    fn as_reader(&self, device: &Device) -> Device {
        let mut device = device.clone();
        if let (Connect::Ssh { user, .. }, Some(reader)) = (&mut device.connect, &self.ssh_user) {
            user.clone_from(reader);
        }
        device
    }
}
