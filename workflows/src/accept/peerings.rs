//! Allots a peering to a private connection that names none. Each connection has a VRF of its own in
//! the cloud, but one router of a tenant may have several. So a peering is unique in its organization.

use trunkline_domain::{
    Reason, Refusal,
    peering::Addresses,
    resource::{Change, Kind, Spec},
};
use trunkline_entities::{Result, Tx, resources};

use super::neighbours::as_if_succeeded;

pub fn is_missing(change: &Change) -> bool {
    let connection = change.after().and_then(|after| after.spec.connection());
    connection.is_some_and(|it| it.addresses.is_none() && it.public().is_none())
}

/// The caller must have the organization's advisory lock.
pub async fn allot(tx: &Tx, change: &mut Change) -> Result<()> {
    let organization = &change.resource().organization_id;
    let stored = resources::of_organizations(tx, Kind::PrivateConnection, [organization]).await?;
    let pending = as_if_succeeded(tx, &stored, change).await?;
    // An operation may have ended since the first read, and its new peering is then among `pending`.
    let others = stored.iter().map(|it| &it.resource).chain(pending.values());
    let used: Vec<_> = others
        .filter_map(|other| Some(other.spec.connection()?.addresses?.subnet))
        .collect();
    let addresses = Addresses::allot_private(&used).ok_or_else(|| {
        let description = "The organization uses every subnet that can be allotted. Give one.";
        Refusal::field(
            "ipv4Peering.peeringSubnet",
            Reason::PoolExhausted,
            description,
        )
    })?;
    if let Some(Spec::Connection(connection)) = change.spec_mut() {
        connection.addresses = Some(addresses);
    }
    Ok(())
}
