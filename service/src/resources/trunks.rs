//! Reads what belongs to a trunk that the caller may see, beyond the trunk's own message.

use trunkline_domain::{
    inventory::Inventory,
    resource::{Joint, Kind, Resource},
};
use trunkline_wire::{Int64, cic::*, query::Listing};

use crate::{
    Context, Result,
    messages::connections::{PrivateConnections, PublicConnections},
    request::or_not_found,
    resources::reading,
    visible,
};

pub async fn list_private_connections(
    context: &Context,
    params: &Listing,
    id: &str,
) -> Result<PrivateConnectionList> {
    reading::list_children::<PrivateConnections>(context, params, Kind::Trunk, id).await
}

pub async fn list_public_connections(
    context: &Context,
    params: &Listing,
    id: &str,
) -> Result<PublicConnectionList> {
    reading::list_children::<PublicConnections>(context, params, Kind::Trunk, id).await
}

/// Returns what a partner must know to carry one of its trunks.
pub async fn partner_service(context: &Context, id: &str) -> Result<PartnerService> {
    let resource = visible::resource(context, Kind::Trunk, id).await?.resource;
    let inventory = context.require_inventory().await?;
    or_not_found(
        "placed partner trunk",
        id,
        describe_service(&inventory, &resource),
    )
}

/// Returns `None` unless the resource is a partner's trunk that has its port and service VLAN.
fn describe_service(inventory: &Inventory, resource: &Resource) -> Option<PartnerService> {
    let trunk = resource.spec.trunk()?;
    let Joint::Partner {
        partner,
        service_key,
    } = &trunk.joint
    else {
        return None;
    };
    let placement = trunk.placement.as_ref()?;
    let (_, joint) = inventory.joint(&placement.device, placement.ports.first()?)?;
    Some(PartnerService {
        lag_port_names: joint.ports.iter().map(ToString::to_string).collect(),
        service_key: service_key.clone(),
        trunk_connection_id: resource.id.to_string(),
        partner_id: partner.to_string(),
        access_device_name: placement.device.to_string(),
        port_name: placement.ports.first()?.to_string(),
        service_vlan_id: Some(Int64(trunk.service_vlan?.get().into())),
        capacity: trunk.capacity.to_string(),
    })
}
