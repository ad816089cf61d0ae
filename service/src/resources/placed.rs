//! A connection that is on the routers, with its trunk.

use trunkline_domain::{
    net::VlanId,
    peering::Addresses,
    resource::{Connection, Kind, Resource, Status, Trunk},
};
use trunkline_entities::resources;
use trunkline_workflows::accept::require_active;

use crate::{Context, Error, Result, request::found, visible};

pub struct Placed {
    pub resource: Resource,
    pub connection: Connection,
    pub vlan: VlanId,
    pub addresses: Addresses,
    pub trunk_resource: Resource,
    pub trunk: Trunk,
}

/// One that is still being created is refused.
pub(crate) async fn placed(context: &Context, kind: Kind, id: &str) -> Result<Placed> {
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
    // Both may have gone between the two reads.
    let trunk_resource = found(&kind.noun(), id, trunk_resource)?.resource;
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
