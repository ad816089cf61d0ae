//! A cluster's state as its row stores it: version pointers, lease, failures and absent devices.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use trunkline_domain::{
    Time,
    id::{AgentId, ClusterId, DeviceName, InstallationId, Subject},
    marker::{Epoch, Marker, Version},
    pool::PoolValue,
    queue::Queue,
    survey::Surveys,
};

#[derive(Clone, Debug)]
pub struct ClusterState {
    pub id: ClusterId,
    pub inventory_revision: String,
    pub queue: Queue,
    /// A blamed version whose operation must roll itself back. A blamed version that is not named
    /// here is held for a person.
    pub to_roll_back: Option<Version>,
    pub paused: bool,
    pub epoch: Epoch,
    /// The agent that last took the lease, and when the lease ends or ended.
    pub lease: Option<(AgentId, Time)>,
    pub last_contact_at: Option<Time>,
    pub notes: Notes,
    /// The database's time when the row was read. All servers judge leases and back-off by this
    /// one clock.
    pub now: Time,
}

/// The part of a cluster's state that is stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// Why deploys are failing, until one succeeds.
    #[serde(rename = "trouble")]
    pub last_failure: Option<DeployFailure>,
    /// How many attempts in a row have ended in a back-off.
    #[serde(rename = "setbacks")]
    pub consecutive_backoffs: u32,
    /// When the current back-off ends.
    pub retry_at: Option<Time>,
    /// Since when each device has failed to answer, while deploys still include it.
    pub unreachable_since: BTreeMap<DeviceName, Time>,
    /// Devices that have missed deploys.
    pub absent: BTreeMap<DeviceName, Absence>,
    /// Devices with hand edits that were left in place.
    pub drifted: BTreeSet<DeviceName>,
    /// When an agent last found or made the devices in service equal to their config, or noted how
    /// they differ.
    pub checked_at: Option<Time>,
    /// The hand-built config and the unsafe settings that agents last found on each device.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub surveys: Surveys,
    /// Who last paused the cluster, and when. It is `None` if the server paused it.
    pub paused_by: Option<(Subject, Time)>,
    /// Markers that this database cannot have written. They keep the cluster paused until a person
    /// accepts them.
    pub strange_markers: BTreeMap<DeviceName, Marker>,
    /// The markers that a person has accepted. They are kept until every device has taken a deploy.
    pub accepted_markers: BTreeMap<DeviceName, Marker>,
    /// Set while a config file feeds the devices. Agents are given no version during that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<Mirror>,
}

/// What is known about a device that has missed deploys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absence {
    /// The newest version that the device is known to have.
    pub confirmed: Version,
    /// The newest version that may have reached the device.
    pub may_have: Version,
    /// The version that catches the device up. It is set once a person has returned the device to
    /// service, and deploys then include the device again.
    pub back_at: Option<Version>,
    /// The failure for which the device was set aside, while it is behind. Such a device returns
    /// without a person's help.
    #[serde(default)]
    pub behind: Option<DeployFailure>,
}

/// Says that a config file feeds the cluster's devices, and that the API only mirrors the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mirror {
    /// The subject that pushes the file. Its orders only record what the devices already have, so
    /// they wait for no deploy.
    pub subject: Subject,
    /// The epoch of the newest agent that deploys the file, if any such agent has called.
    pub epoch: Option<Epoch>,
}

/// The agent's last failure on a device. It is kept until the cluster is healthy again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeployFailure {
    pub device: DeviceName,
    /// True if the device refused the config, and false if it was unreachable.
    pub rejected: bool,
    /// The device's own words, which may concern any tenant.
    pub message: String,
    pub since: Time,
}

impl Notes {
    pub fn rename_device(&mut self, old: &DeviceName, new: &DeviceName) {
        fn move_entry<T>(map: &mut BTreeMap<DeviceName, T>, old: &DeviceName, new: &DeviceName) {
            let value = map.remove(old);
            map.extend(value.map(|value| (new.clone(), value)));
        }
        move_entry(&mut self.unreachable_since, old, new);
        move_entry(&mut self.absent, old, new);
        move_entry(&mut self.surveys, old, new);
        move_entry(&mut self.strange_markers, old, new);
        move_entry(&mut self.accepted_markers, old, new);
        if self.drifted.remove(old) {
            self.drifted.insert(new.clone());
        }
        let behind = self
            .absent
            .values_mut()
            .flat_map(|absence| &mut absence.behind);
        for failure in behind.chain(&mut self.last_failure) {
            if failure.device == *old {
                failure.device.clone_from(new);
            }
        }
    }
}

impl ClusterState {
    /// The devices that deploys skip: those that are behind, and those that are out of service.
    pub fn skipped(&self) -> BTreeSet<DeviceName> {
        self.absent(|absence| absence.back_at.is_none())
    }

    /// The devices that were set aside because they did not answer.
    pub fn behind(&self) -> BTreeSet<DeviceName> {
        self.absent(|absence| absence.behind.is_some())
    }

    /// The devices that did not answer at the agent's last try, whether or not deploys skip them
    /// yet.
    pub fn unreachable(&self) -> BTreeSet<DeviceName> {
        let mut devices = self.absent(|absence| {
            let failure = absence.behind.as_ref();
            failure.is_some_and(|failure| !failure.rejected)
        });
        devices.extend(self.notes.unreachable_since.keys().cloned());
        devices
    }

    /// The devices that a person has taken out of service.
    pub fn out_of_service(&self) -> BTreeSet<DeviceName> {
        self.absent(|absence| absence.back_at.is_none() && absence.behind.is_none())
    }

    /// The devices that take nothing new, because a setting of theirs would expose tenants.
    pub fn unsafe_devices(&self) -> BTreeSet<DeviceName> {
        let surveys = self.notes.surveys.iter();
        surveys
            .filter(|(_, survey)| !survey.unsafe_settings.is_empty())
            .map(|(device, _)| device.clone())
            .collect()
    }

    /// The ports and VLANs that hand-built config uses, each with a device that has such config.
    pub fn hand_built(&self) -> BTreeMap<PoolValue, &DeviceName> {
        let mut values = BTreeMap::new();
        for (device, survey) in &self.notes.surveys {
            let held = survey.held_values(&self.id, device);
            values.extend(held.into_iter().map(|value| (value, device)));
        }
        values
    }

    fn absent(&self, wanted: impl Fn(&Absence) -> bool) -> BTreeSet<DeviceName> {
        self.notes
            .absent
            .iter()
            .filter(|(_, absence)| wanted(absence))
            .map(|(device, _)| device.clone())
            .collect()
    }

    /// The agent whose lease has not expired, if there is one.
    pub fn lease_holder(&self) -> Option<&AgentId> {
        self.lease
            .as_ref()
            .filter(|(_, expires_at)| *expires_at > self.now)
            .map(|(holder, _)| holder)
    }

    /// Whether no agent serves the cluster. A running agent calls every few seconds, even when
    /// there is no work.
    pub fn is_unattended(&self) -> bool {
        self.lease_holder().is_none()
            && self
                .last_contact_at
                .is_none_or(|contact| (self.now - contact).num_seconds() > 15)
    }

    /// Whether something keeps the cluster's deploys from going out.
    pub fn is_stuck(&self) -> bool {
        self.paused || self.notes.last_failure.is_some() || self.is_unattended()
    }

    /// Whether this version is blamed, and waits for a person.
    pub fn is_held(&self, version: Version) -> bool {
        self.queue.blamed() == Some(version) && self.to_roll_back.is_none()
    }

    /// Forgets the rejections, the blame and the back-off. Call this when the config that the
    /// devices would be sent has changed, because earlier failures say nothing about the new one.
    pub fn forget_failures(&mut self) {
        self.queue.forget_rejections();
        self.to_roll_back = None;
        self.notes.retry_at = None;
        self.notes.consecutive_backoffs = 0;
    }

    /// Whether a person has accepted the marker of a device that the next deploy reaches.
    pub fn has_markers_to_overwrite(&self) -> bool {
        self.notes
            .accepted_markers
            .keys()
            .any(|device| !self.behind().contains(device))
    }

    /// The installations that the accepted markers name.
    pub fn adopted_installations(&self) -> Vec<InstallationId> {
        self.notes
            .accepted_markers
            .values()
            .map(|marker| marker.installation.clone())
            .collect()
    }
}
