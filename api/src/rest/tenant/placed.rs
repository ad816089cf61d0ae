//! A connection that is on the routers, with its trunk.

use trunkline_domain::{
    net::VlanId,
    peering::Addresses,
    resource::{Connection, Kind, Resource, Status, Trunk},
};
use trunkline_entities::{Error, resources};
use trunkline_workflows::accept::require_active;

use crate::http::{Call, Result};

pub struct Placed {
    pub resource: Resource,
    pub connection: Connection,
    pub vlan: VlanId,
    pub addresses: Addresses,
    pub trunk_resource: Resource,
    pub trunk: Trunk,
}

impl<Params> Call<Params> {
    /// One that is still being created is refused.
    pub(super) async fn placed(&self, kind: Kind, id: &str) -> Result<Placed> {
        let stored = self.load(kind, id).await?;
        if stored.status == Status::Creating {
            require_active(&stored)?;
        }
        let resource = stored.resource;
        let incomplete = || Error::internal("a connection lacks what it was allotted");
        let connection = resource.spec.connection().ok_or_else(incomplete)?.clone();
        let (vlan, addresses) = connection
            .vlan
            .zip(connection.addresses)
            .ok_or_else(incomplete)?;
        let trunk_resource = resources::get(self.db(), &connection.trunk.0).await?;
        // Both may have gone between the two reads.
        let trunk_resource = crate::http::found(&kind.noun(), id, trunk_resource)?.resource;
        let trunk = trunk_resource.spec.trunk().ok_or_else(incomplete)?.clone();
        Ok(Placed {
            resource,
            connection,
            vlan,
            addresses,
            trunk_resource,
            trunk,
        })
    }
}
