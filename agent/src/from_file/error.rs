//! Why a config file was not deployed on a cluster.

use trunkline_device::Failure;
use trunkline_domain::{id::DeviceName, listed};

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error(transparent)]
    Device(#[from] Failure),
    #[error(
        "The config on {} is not from this installation's file, and the file would change it. See how with \
         `trunkline-agent deploy --dry-run`. Then mend the file. `deploy --overwrite` goes ahead, and \
         disconnects every customer that the file lacks.",
        listed(.0)
    )]
    WouldChange(Vec<DeviceName>),
    #[error(
        "The entries with `deletion_protection` are not those of the last deploy, and this one would remove {}. \
         Change the protection in a deploy that removes nothing, and remove entries in the next.",
        listed(.0)
    )]
    Protected(Vec<String>),
    #[error(
        "The API deploys this cluster now. To take it back, stop the API's agents and start this one again."
    )]
    Released,
}
