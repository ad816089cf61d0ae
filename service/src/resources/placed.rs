//! Loads a connection that has its VLAN and addresses, together with its trunk.

use trunkline_domain::{
    net::TenantTag,
    peering::Addresses,
    resource::{Connection, Kind, Resource, Status, Trunk},
};
use trunkline_entities::resources;
use trunkline_workflows::accept::require_active;

use crate::{Context, Error, Result, request::or_not_found, visible};

pub struct PlacedConnection {
    pub resource: Resource,
    pub connection: Connection,
    pub vlan: TenantTag,
    pub addresses: Addresses,
    pub trunk_resource: Resource,
    pub trunk: Trunk,
}

impl PlacedConnection {
    /// Loads a connection that the caller may see, and refuses one that is still being created.
    pub async fn load(context: &Context, kind: Kind, id: &str) -> Result<Self> {
        let stored = visible::resource(context, kind, id).await?;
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
        let trunk_resource = resources::get(context.db(), &connection.trunk.0).await?;
        // The connection and its trunk may both have been deleted between the two reads.
        let trunk_resource = or_not_found(&kind.noun(), id, trunk_resource)?.resource;
        let trunk = trunk_resource.spec.trunk().ok_or_else(incomplete)?.clone();
        Ok(Self {
            resource,
            connection,
            vlan,
            addresses,
            trunk_resource,
            trunk,
        })
    }
}
