//! Devices that are files. Each holds the text that its real renderer produces.

mod carried;
mod files;
mod outages;

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::PathBuf,
    time::Duration,
};

use async_trait::async_trait;
pub(crate) use carried::{Held, carried};
pub(crate) use outages::Outages;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    any_prefix::AnyPrefix,
    id::DeviceName,
    inventory::{Device, DeviceRole},
    marker::{Fence, Marker},
    telemetry::BgpState,
};

use crate::{
    Failure,
    driver::{Change, Driver, Reading},
    renderer::renderer,
};

/// Any number of processes may share a folder, and any of them may be killed at any point.
#[derive(Clone, Debug)]
pub struct Simulator {
    dir: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SimState {
    /// The running config, without the marker. In its file it follows a line of JSON with the rest.
    #[serde(skip)]
    pub config: String,
    /// Counts commits. Writing only the marker is not one.
    pub commits: u64,
    pub marker: Option<Marker>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SimFaults {
    pub unreachable: bool,
    /// Refuses, whole, a commit whose commands or marker contain this. The empty string refuses every commit.
    pub reject_containing: Option<String>,
    /// How long a commit is in flight before it takes the device's lock.
    pub apply_delay_ms: u64,
    /// The state of every tenant's BGP session, in place of `Established`.
    pub bgp_state: Option<BgpState>,
    /// The same for the sessions with the gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway_bgp_state: Option<BgpState>,
    /// What the tenant of every private connection announces, in place of the made-up prefixes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received_prefixes: Option<Vec<AnyPrefix>>,
}

impl Simulator {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// A device that was never written to is blank.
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

    /// A hand edit.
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
        outages.note(
            faults
                .bgp_state
                .is_some_and(|state| state != BgpState::Established),
        );
        self.store(device, "outages", &outages)?;
        self.store(device, "faults", &faults)
    }

    /// When the fault `bgpState` kept all the peers down.
    pub(crate) fn outages(&self, device: &DeviceName) -> io::Result<Outages> {
        self.load(device, "outages")
    }

    /// When a commit had suspended a trunk or shut down a connection, by its VLAN.
    pub(crate) fn stops(&self, device: &DeviceName) -> io::Result<BTreeMap<u16, Outages>> {
        self.load(device, "stops")
    }

    /// Needs the lock.
    fn note_stops(&self, device: &Device, config: &str) -> io::Result<()> {
        let before = self.stops(&device.name)?;
        let is_edge = device.role == DeviceRole::Edge;
        // An edge's text is long, and seldom stops anything.
        if is_edge && before.is_empty() && !config.contains("shutdown") {
            return Ok(());
        }
        let carried = carried(config, is_edge);
        let is_stopped = |vlan: &u16| carried.get(vlan).is_some_and(|held| held.stopped);
        let vlans = before
            .keys()
            .chain(carried.keys().filter(|vlan| is_stopped(vlan)));
        let mut stops: BTreeMap<_, _> = vlans
            .map(|vlan| (*vlan, before.get(vlan).cloned().unwrap_or_default()))
            .collect();
        stops
            .iter_mut()
            .for_each(|(vlan, outages)| outages.note(is_stopped(vlan)));
        if stops == before {
            Ok(())
        } else {
            self.store(&device.name, "stops", &stops)
        }
    }

    /// Runs file work off the async threads, on a device that is reachable.
    pub(crate) async fn visit<T: Send + 'static>(
        &self,
        device: &Device,
        work: impl FnOnce(&Self, &Device, SimFaults) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let simulator = self.clone();
        let visited = device.clone();
        let outcome =
            tokio::task::spawn_blocking(move || match simulator.faults(&visited.name)? {
                SimFaults {
                    unreachable: true, ..
                } => Err(io::Error::other("its fault `unreachable` is set")),
                faults => work(&simulator, &visited, faults),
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

#[async_trait]
impl Driver for Simulator {
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure> {
        let fence = fence.clone();
        self.visit(device, move |simulator, device, _| {
            let _lock = simulator.lock(&device.name)?;
            let found = simulator.marker(&device.name)?;
            let marker = (claim || found.is_some()).then(|| fence.raise(found.clone()));
            if found != marker {
                let state = SimState {
                    marker: marker.clone(),
                    ..simulator.state(&device.name)?
                };
                simulator.store_state(&device.name, &state)?;
            }
            Ok(marker)
        })
        .await
    }

    async fn read(&self, device: &Device) -> Result<Reading, Failure> {
        let state = self
            .visit(device, |simulator, device, _| simulator.state(&device.name))
            .await?;
        Ok(Reading {
            text: state.config,
            marker: state.marker,
        })
    }

    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure> {
        let is_commit = change.is_commit();
        if is_commit {
            let delay = self
                .visit(device, |_, _, faults| Ok(faults.apply_delay_ms))
                .await?;
            if delay > 0 {
                tokio::time::sleep(Duration::from_millis(delay)).await;
            }
        }
        let fence = fence.clone();
        let target = change.target.to_owned();
        let version = change.version;
        let commands = format!(
            "{}marker {} {} {version}\n",
            change.patch, fence.installation, fence.epoch
        );
        self.visit(device, move |simulator, device, faults| {
            let _lock = simulator.lock(&device.name)?;
            let before = simulator.state(&device.name)?;
            if !before.marker.as_ref().is_some_and(|marker| fence.admits(marker)) {
                return Ok(Err(Failure::fenced(device, before.marker.as_ref())));
            }
            if is_commit && faults.reject_containing.is_some_and(|text| commands.contains(&text)) {
                // The text that it matched may be a key.
                let message = "The simulated device refused the commit, which matches its fault `rejectContaining`.";
                return Ok(Err(Failure::rejected(device, message)));
            }
            let after = SimState {
                config: renderer(device).merge(device, &before.config, &target),
                commits: before.commits + u64::from(is_commit),
                marker: Some(fence.marker(version)),
            };
            if after.config != before.config {
                simulator.note_stops(device, &after.config)?;
            }
            if after != before {
                simulator.store_state(&device.name, &after)?;
            }
            Ok(Ok(None))
        })
        .await?
    }
}
