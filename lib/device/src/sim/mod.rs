//! Simulates devices with files. Each simulated device holds the text that the renderer for its
//! model produces.

mod driver;
mod files;
mod outages;

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::PathBuf,
};

pub(crate) use outages::Outages;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    any_prefix::AnyPrefix,
    id::DeviceName,
    inventory::{Device, DeviceRole},
    marker::Marker,
    telemetry::BgpState,
};

use crate::{
    Failure,
    link_summary::{LinkSummary, summarize_links},
};

/// A folder of simulated devices. Any number of processes may share the folder, and any of them may
/// be killed at any point.
#[derive(Clone, Debug)]
pub struct Simulator {
    dir: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SimState {
    /// The running config, without the marker. In the state file it follows one line of JSON that
    /// holds the other fields.
    #[serde(skip)]
    pub config: String,
    /// The number of commits so far. A write of only the marker does not count.
    pub commits: u64,
    pub marker: Option<Marker>,
}

/// The ways in which a simulated device is told to misbehave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SimFaults {
    pub unreachable: bool,
    /// The device refuses a whole commit if its commands or its marker contain this text. The empty
    /// string refuses every commit.
    pub reject_containing: Option<String>,
    /// How long a commit is in flight before it takes the device's lock.
    pub apply_delay_ms: u64,
    /// The state of every tenant's BGP session, in place of `Established`.
    pub bgp_state: Option<BgpState>,
    /// The state of every BGP session with the gateway, in place of `Established`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway_bgp_state: Option<BgpState>,
    /// The prefixes that the tenant of every private connection announces, in place of the example
    /// ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received_prefixes: Option<Vec<AnyPrefix>>,
    /// The device reports this text as a setting that would expose tenants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsafe_setting: Option<String>,
}

impl Simulator {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// Reads a device's state. A device that was never written to is blank.
    pub fn state(&self, device: &DeviceName) -> io::Result<SimState> {
        let (mut state, rest) = self.state_header(device)?;
        if let Some(mut rest) = rest {
            rest.read_to_string(&mut state.config)?;
        }
        Ok(state)
    }

    fn marker(&self, device: &DeviceName) -> io::Result<Option<Marker>> {
        Ok(self.state_header(device)?.0.marker)
    }

    /// Replaces the config as a hand edit would, leaving the marker and the count of commits
    /// unchanged.
    pub fn set_config(&self, device: &DeviceName, config: String) -> io::Result<()> {
        let _lock = self.lock(device)?;
        self.store_state(
            device,
            &SimState {
                config,
                ..self.state(device)?
            },
        )
    }

    pub fn faults(&self, device: &DeviceName) -> io::Result<SimFaults> {
        self.load(device, "faults")
    }

    pub fn set_faults(&self, device: &DeviceName, faults: SimFaults) -> io::Result<()> {
        let _lock = self.lock(device)?;
        let mut outages = self.outages(device)?;
        let is_down = faults
            .bgp_state
            .is_some_and(|state| state != BgpState::Established);
        outages.record(is_down);
        self.store(device, "outages", &outages)?;
        self.store(device, "faults", &faults)
    }

    /// Returns the periods in which the fault `bgpState` kept all the peers down.
    pub(crate) fn outages(&self, device: &DeviceName) -> io::Result<Outages> {
        self.load(device, "outages")
    }

    /// Returns the periods in which the config suspended a trunk or shut down a connection, keyed
    /// by the link's VLAN.
    pub(crate) fn stops(&self, device: &DeviceName) -> io::Result<BTreeMap<u16, Outages>> {
        self.load(device, "stops")
    }

    /// Does what `stops` does, for the periods in which a connection was drained.
    pub(crate) fn drains(&self, device: &DeviceName) -> io::Result<BTreeMap<u16, Outages>> {
        self.load(device, "drains")
    }

    /// Starts a period for each link that `config` stops or drains, and ends it for each link that
    /// runs again. The caller must hold the device's lock.
    fn record_stops(&self, device: &Device, config: &str) -> io::Result<()> {
        let stops = self.stops(&device.name)?;
        let drains = self.drains(&device.name)?;
        // This avoids parsing an edge's text, which is long and seldom stops or drains a connection.
        let may_have_any = ["shutdown", "graceful-"]
            .iter()
            .any(|word| config.contains(word));
        if device.role == DeviceRole::Edge && stops.is_empty() && drains.is_empty() && !may_have_any
        {
            return Ok(());
        }
        let links = summarize_links(config, device.role);
        let record = |name, before: BTreeMap<u16, Outages>, holds: fn(&LinkSummary) -> bool| {
            let mut periods = before.clone();
            for (vlan, _) in links.iter().filter(|(_, summary)| holds(summary)) {
                periods.entry(*vlan).or_default();
            }
            for (vlan, outages) in &mut periods {
                outages.record(links.get(vlan).is_some_and(holds));
            }
            if periods == before {
                return Ok(());
            }
            self.store(&device.name, name, &periods)
        };
        record("stops", stops, |summary| summary.stopped)?;
        record("drains", drains, |summary| summary.drained)
    }

    /// Returns the device's faults. A simulated device is its files, so those follow a rename first.
    fn faults_after_rename(&self, device: &Device) -> io::Result<SimFaults> {
        if let Some(old_name) = &device.renamed_from {
            self.take_over_files(old_name, &device.name)?;
        }
        self.faults(&device.name)
    }

    /// Runs `work` on a blocking thread, unless the device's fault `unreachable` is set. Any I/O
    /// error is reported as `Unreachable`.
    pub(crate) async fn with_device<T: Send + 'static>(
        &self,
        device: &Device,
        work: impl FnOnce(&Self, &Device, SimFaults) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let simulator = self.clone();
        let device_copy = device.clone();
        let outcome = tokio::task::spawn_blocking(move || {
            match simulator.faults_after_rename(&device_copy)? {
                SimFaults {
                    unreachable: true, ..
                } => Err(io::Error::other("its fault `unreachable` is set")),
                faults => work(&simulator, &device_copy, faults),
            }
        });
        let outcome = outcome.await.unwrap_or_else(|error| Err(error.into()));
        outcome.map_err(|error| {
            let place = error
                .raw_os_error()
                .map(|_| format!(" in {}", self.dir.display()))
                .unwrap_or_default();
            Failure::unreachable(
                device,
                format!("The simulated device{place} is unreachable: {error}."),
            )
        })
    }
}
