//! What can be read about a trunk beyond its own message.

use trunkline_domain::resource::{Joint, Kind, Resource};
use trunkline_wire::{Int64, cic::*, query::Listing};

use crate::{
    Context, Result,
    messages::connections::{PrivateConnections, PublicConnections},
    request::found,
    resources::reading,
    visible,
};

/// List a trunk's private connections.
pub async fn private_connections(
    context: &Context,
    params: &Listing,
    id: &str,
) -> Result<PrivateConnectionList> {
    reading::list::<PrivateConnections>(
        context,
        params,
        Some(
            &visible::resource(context, Kind::Trunk, id)
                .await?
                .resource
                .id,
        ),
    )
    .await
}

/// List a trunk's public connections.
pub async fn public_connections(
    context: &Context,
    params: &Listing,
    id: &str,
) -> Result<PublicConnectionList> {
    reading::list::<PublicConnections>(
        context,
        params,
        Some(
            &visible::resource(context, Kind::Trunk, id)
                .await?
                .resource
                .id,
        ),
    )
    .await
}

/// Get what the partner must know to carry a partner trunk.
pub async fn partner_service(context: &Context, id: &str) -> Result<PartnerService> {
    let resource = visible::resource(context, Kind::Trunk, id).await?.resource;
    found("placed partner trunk", id, describe_service(&resource))
}

fn describe_service(resource: &Resource) -> Option<PartnerService> {
    let trunk = resource.spec.trunk()?;
    let (
        Joint::Partner {
            partner,
            service_key,
        },
        Some(placement),
    ) = (&trunk.joint, &trunk.placement)
    else {
        return None;
    };
    Some(PartnerService {
        service_key: service_key.clone(),
        trunk_connection_id: resource.id.to_string(),
        partner_id: partner.to_string(),
        access_device_name: placement.device.to_string(),
        port_name: placement.ports.first()?.to_string(),
        service_vlan_id: Some(Int64(trunk.service_vlan?.get().into())),
        capacity: trunk.capacity.to_string(),
    })
}
