//! Enforces `deletion_protection` without a server. The devices' markers are then the only record
//! of the last file.
//!
//! A marker has no room for names, so its version ends in a digest of the protected entries' names.
//! If the next file has the same digest, it still has all of those entries. If it has another
//! digest, it may be deployed only if it removes no link.

use sha2::{Digest, Sha256};
use trunkline_config_file::Estate;
use trunkline_device::Devices;
use trunkline_domain::{
    config::ClusterConfig,
    inventory::Device,
    marker::{FIRST_FILE_VERSION, Marker, Version},
};

use super::error::DeployError;
use crate::survey;

/// A version from a file is `FIRST_FILE_VERSION + STRIDE * deploys so far + digest`.
const STRIDE: Version = 1_000_000_000;

/// The digest of a file's protected entries. It is below `STRIDE`, and is 0 if there are none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ProtectionDigest(Version);

impl ProtectionDigest {
    pub fn in_file(estate: &Estate) -> Self {
        let mut labels: Vec<_> = estate
            .resources
            .values()
            .filter(|resource| resource.deletion_protection)
            .map(|resource| estate.label(&resource.id))
            .collect();
        if labels.is_empty() {
            return Self::default();
        }
        labels.sort();
        let hash = Sha256::digest(labels.join("\n"));
        let short_hash = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
        Self(Version::from(short_hash) % (STRIDE - 1) + 1)
    }

    /// Returns the digest of the last file that the devices got from the installation of `estate`.
    /// Versions within the first stride are plain counts, and hold no digest.
    pub fn on_devices<'a>(markers: impl IntoIterator<Item = &'a Marker>, estate: &Estate) -> Self {
        let newest_version = markers
            .into_iter()
            .filter(|marker| marker.installation == estate.installation)
            .map(|marker| marker.version)
            .max()
            .filter(|version| *version >= FIRST_FILE_VERSION + STRIDE);
        Self(newest_version.map_or(0, |version| version % STRIDE))
    }

    /// Returns the version that carries this digest in the stride after `last`.
    pub fn version_after(self, last: Version) -> Version {
        (last / STRIDE + 1) * STRIDE + self.0
    }

    /// Refuses to deploy a new file if that may remove one of the entries behind this digest.
    pub async fn require_kept(
        self,
        drivers: &Devices,
        devices: &[Device],
        config: &ClusterConfig,
        estate: &Estate,
    ) -> Result<(), DeployError> {
        if self == Self::default() || self == Self::in_file(estate) {
            return Ok(());
        }
        let removed = survey::removed_links(drivers, devices, config).await?;
        if removed.is_empty() {
            Ok(())
        } else {
            Err(DeployError::Protected(removed))
        }
    }
}
