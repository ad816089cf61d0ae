//! A connection's routes, which monapp reads on demand.

use trunkline_domain::{
    Reason, Refusal,
    id::DeviceName,
    resource::Kind,
    telemetry::{Watched, Watchlist},
};
use trunkline_wire::link::Routes;
use trunkline_workflows::accept::require_active;

use super::looks;
use crate::{
    Context, Error, Result,
    resources::placed::{self, Placed},
    visible,
};

pub async fn look(context: &Context, kind: Kind, id: &str) -> Result<Routes> {
    let place = settled_place(context, kind, id).await?;
    context.release_turn();
    let (read_at, seen) = looks::look(context.engine(), &place.0, &place.1).await?;
    // Its VRF may have passed to another tenant meanwhile. One that it had before and after was its own between.
    if settled_place(context, kind, id).await? != place {
        return Err(Refusal::new(
            Reason::ConcurrentChange,
            "The connection moved while it was read. Try again.",
        )
        .into());
    }
    Ok(Routes {
        read_at: Some(read_at),
        seen,
    })
}

async fn settled_place(context: &Context, kind: Kind, id: &str) -> Result<(DeviceName, Watched)> {
    require_active(&visible::resource(context, kind, id).await?)?;
    let Placed {
        resource,
        trunk_resource,
        trunk,
        ..
    } = placed::placed(context, kind, id).await?;
    let inventory = context.store().require_inventory(context.db()).await?;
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
    place().ok_or_else(|| Error::internal("an ACTIVE connection has no edge"))
}
