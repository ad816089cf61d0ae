//! The marker that each device carries, and the rules by which it fences agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::InstallationId;

/// Counts a cluster's config versions. Version 0 is the empty config.
pub type Version = i64;
/// Counts a cluster's leases.
pub type Epoch = i64;

/// Deploys from a config file number their versions from here. No database gets this far, so no
/// server mistakes such a device for one that it configured.
pub const FIRST_FILE_VERSION: Version = 1_000_000_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Marker {
    pub installation: InstallationId,
    pub epoch: Epoch,
    pub version: Version,
}

/// A lease holder's right to write to a cluster's devices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fence {
    pub installation: InstallationId,
    pub epoch: Epoch,
    /// Other installations whose devices a person has agreed to take over.
    pub adopt: Vec<InstallationId>,
}

impl Marker {
    /// The placeholder for a device that has no marker, but has config in the part that Trunkline
    /// owns. It names a foreign installation, so the cluster pauses until a person accepts it.
    pub fn of_unknown_config() -> Self {
        Self {
            installation: InstallationId::unknown(),
            epoch: 0,
            version: 0,
        }
    }

    pub fn is_from_file(&self) -> bool {
        self.version >= FIRST_FILE_VERSION
    }
}

impl Fence {
    /// Makes a fence for an agent that has no lease. Its epoch is far above those of `markers`, to
    /// pass the epochs that a server's next leases will have. The distance is random, so that two
    /// agents that start together do not share an epoch.
    pub fn above<'a>(
        installation: InstallationId,
        markers: impl IntoIterator<Item = &'a Marker>,
    ) -> Self {
        let highest = markers
            .into_iter()
            .map(|marker| marker.epoch)
            .max()
            .unwrap_or(0);
        Self {
            installation,
            epoch: highest.saturating_add(rand::random_range(100_000_000..200_000_000)),
            adopt: Vec::new(),
        }
    }

    /// The marker that a device must carry before it is read, given its `current` one. A marker
    /// with a higher epoch stays as it is, and so does that of another installation that is not
    /// being adopted.
    pub fn raise(&self, current: Option<Marker>) -> Marker {
        match current {
            None => self.marker(0),
            Some(marker) if marker.epoch > self.epoch => marker,
            Some(marker) if marker.installation == self.installation => self.marker(marker.version),
            Some(marker) if self.adopt.contains(&marker.installation) => self.marker(0),
            Some(marker) => marker,
        }
    }

    /// Whether a device with this marker may be written to. The version plays no part: a lower one
    /// may be applied.
    pub fn admits(&self, marker: &Marker) -> bool {
        marker.installation == self.installation && marker.epoch == self.epoch
    }

    pub fn marker(&self, version: Version) -> Marker {
        Marker {
            installation: self.installation.clone(),
            epoch: self.epoch,
            version,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raising_never_lowers_an_epoch_or_takes_a_strangers_device() {
        let marker = |installation: &str, epoch| Marker {
            installation: installation.parse().unwrap(),
            epoch,
            version: 7,
        };
        let fence = Fence {
            installation: "ours".parse().unwrap(),
            epoch: 5,
            adopt: vec!["old".parse().unwrap()],
        };
        for (current, raised, admitted) in [
            (None, fence.marker(0), true),
            (Some(marker("ours", 4)), marker("ours", 5), true),
            (Some(marker("ours", 6)), marker("ours", 6), false),
            (Some(marker("stranger", 1)), marker("stranger", 1), false),
            (Some(marker("old", 1)), fence.marker(0), true),
            (Some(marker("old", 6)), marker("old", 6), false),
        ] {
            assert_eq!(fence.raise(current), raised);
            assert_eq!(fence.admits(&raised), admitted);
        }
    }
}
