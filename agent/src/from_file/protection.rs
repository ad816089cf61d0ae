//! Honours `deletion_protection` where there is no server, and so no record of the last file but the devices' markers.
//!
//! A marker has no room for names. Its version ends in a digest of the protected entries' names instead. While the next
//! file has the same digest, it still has all of those entries. Otherwise it may be deployed only if it removes no link.

use sha2::{Digest, Sha256};
use trunkline_config_file::Estate;
use trunkline_device::Devices;
use trunkline_domain::{
    config::ClusterConfig,
    inventory::Device,
    marker::{FIRST_FILE_VERSION, Marker, Version},
};

use super::Setback;
use crate::survey;

/// A version from a file is `FIRST_FILE_VERSION`, plus this for each deploy so far, plus the digest.
const STRIDE: Version = 1_000_000_000;

/// The digest of a file's protected entries. It is 0 if there are none.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Protected(Version);

impl Protected {
    pub fn in_file(file: &Estate) -> Self {
        let protected = file
            .resources
            .values()
            .filter(|resource| resource.deletion_protection);
        let mut labels: Vec<_> = protected.map(|resource| file.label(&resource.id)).collect();
        if labels.is_empty() {
            return Self::default();
        }
        labels.sort();
        let hash = Sha256::digest(labels.join("\n"));
        Self(
            Version::from(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])) % (STRIDE - 1)
                + 1,
        )
    }

    /// Of the file that these devices last got. Versions within the first stride are plain counts, and hold no digest.
    pub fn on_devices<'a>(markers: impl IntoIterator<Item = &'a Marker>, file: &Estate) -> Self {
        let own = markers
            .into_iter()
            .filter(|marker| marker.installation == file.installation);
        let newest = own
            .map(|marker| marker.version)
            .max()
            .filter(|version| *version >= FIRST_FILE_VERSION + STRIDE);
        Self(newest.map_or(0, |version| version % STRIDE))
    }

    /// The next version above `last` that carries this digest.
    pub fn version_after(self, last: Version) -> Version {
        (last / STRIDE + 1) * STRIDE + self.0
    }

    /// Refuses a deploy that may remove one of these entries.
    pub async fn require_kept(
        self,
        drivers: &Devices,
        devices: &[Device],
        config: &ClusterConfig,
        file: &Estate,
    ) -> Result<(), Setback> {
        if self == Self::default() || self == Self::in_file(file) {
            return Ok(());
        }
        let removed = survey::removed_links(drivers, devices, config).await?;
        if removed.is_empty() {
            Ok(())
        } else {
            Err(Setback::Protected(removed))
        }
    }
}
