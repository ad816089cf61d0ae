//! A connection's routes, which monapp reads on demand.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Reason, Refusal,
    id::DeviceName,
    resource::Kind,
    telemetry::{Watched, Watchlist},
};
use trunkline_entities::Error;
use trunkline_wire::link::Routes;
use trunkline_workflows::accept::require_active;

use super::placed::Placed;
use crate::{
    Tag,
    http::{Call, Json, Reply, Result},
    rest::looks,
};

pub struct LookingGlasses;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl LookingGlasses {
    /// Get the routes and the neighbours of a private connection
    ///
    /// They are read from the edge router now, or were within 5 s.
    #[oai(
        path = "/privateConnections/:id/lookingGlass",
        method = "get",
        operation_id = "getPrivateLookingGlass"
    )]
    async fn private(&self, call: Call, id: Path<String>) -> Reply<Routes> {
        look(&call, Kind::PrivateConnection, &id).await
    }

    /// Get the routes and the neighbours of a public connection
    ///
    /// They are read from the edge router now, or were within 5 s.
    #[oai(
        path = "/publicConnections/:id/lookingGlass",
        method = "get",
        operation_id = "getPublicLookingGlass"
    )]
    async fn public(&self, call: Call, id: Path<String>) -> Reply<Routes> {
        look(&call, Kind::PublicConnection, &id).await
    }
}

async fn look(call: &Call, kind: Kind, id: &str) -> Reply<Routes> {
    let place = settled_place(call, kind, id).await?;
    call.step_aside();
    let (read_at, seen) = looks::look(call.engine(), &place.0, &place.1).await?;
    // Its VRF may have passed to another tenant meanwhile. One that it had before and after was its own between.
    if settled_place(call, kind, id).await? != place {
        return Err(Refusal::new(
            Reason::ConcurrentChange,
            "The connection moved while it was read. Try again.",
        )
        .into());
    }
    Ok(Json(Routes {
        read_at: Some(read_at),
        seen,
    }))
}

async fn settled_place(call: &Call, kind: Kind, id: &str) -> Result<(DeviceName, Watched)> {
    require_active(&call.load(kind, id).await?)?;
    let Placed {
        resource,
        trunk_resource,
        trunk,
        ..
    } = call.placed(kind, id).await?;
    let inventory = call.store().require_inventory(call.db()).await?;
    let both = [resource, trunk_resource]
        .map(|resource| (resource.id.clone(), resource))
        .into();
    let place = || {
        let (cluster, switch) = inventory.device(&trunk.placement.as_ref()?.device)?;
        let edge = cluster.device(&switch.edge.as_ref()?.device)?;
        Some((
            edge.name.clone(),
            Watchlist::new(cluster, edge, &both).links.pop()?,
        ))
    };
    Ok(place().ok_or_else(|| Error::internal("an ACTIVE connection has no edge"))?)
}
