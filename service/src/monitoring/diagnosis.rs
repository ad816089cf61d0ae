//! `:diagnose` names a link's first broken layer, from monapp's last readings.

use trunkline_domain::{
    Time,
    access::Permission,
    diagnosis::{
        self, ConnectionFacts, Routing, TrunkFacts, Verdict, diagnose_connection, diagnose_trunk,
    },
    id::ResourceId,
    net::Prefix,
    resource::{Kind, Resource, Trunk},
    telemetry::LinkState,
};
use trunkline_entities::{monitoring::readings, resources};
use trunkline_wire::link::Diagnosis;

use super::health;
use crate::{
    Context, Result, pending_devices,
    request::found,
    resources::placed::{self, Placed},
    visible,
};

/// Name what is wrong with a trunk, and what to do.
pub async fn trunk(context: &Context, id: &str) -> Result<Diagnosis> {
    let resource = visible::resource(context, Kind::Trunk, id).await?.resource;
    let trunk = found("trunk", id, resource.spec.trunk())?;
    let (reading, read_at) = recent(context, &resource.id).await?;
    let diagnosis = diagnose_trunk(&trunk_facts(trunk, &reading));
    Ok(show(
        considering_config(context, &resource, diagnosis).await?,
        read_at,
    ))
}

pub async fn connection(context: &Context, kind: Kind, id: &str) -> Result<Diagnosis> {
    let Placed {
        resource,
        connection,
        vlan,
        addresses,
        trunk,
        ..
    } = placed::placed(context, kind, id).await?;
    let (reading, read_at) = recent(context, &resource.id).await?;
    let (of_trunk, _) = recent(context, &connection.trunk.0).await?;
    let unannounced = unannounced(context, &resource).await?;
    let facts = ConnectionFacts {
        trunk: trunk_facts(&trunk, &of_trunk),
        reading: reading.as_ref(),
        failover_test: connection.failover_until.is_some(),
        vlan,
        ipv4: addresses,
        ipv6: connection.ipv6,
        peer_asn: connection.peer_asn,
        cloud_asn: context.store().require_inventory(context.db()).await?.asn,
        has_key: connection.key.is_some(),
        has_static_routes: connection.is_routed_without_bgp(),
        routing: match &unannounced {
            _ if connection.public().is_some() => Routing::Public,
            Some(unannounced) => Routing::Attached { unannounced },
            None => Routing::Detached,
        },
    };
    let mut diagnosis = show(
        considering_config(context, &resource, diagnose_connection(&facts)).await?,
        read_at,
    );
    let reason = trunk
        .suspension
        .as_ref()
        .map(|reason| format!("The reason given: {reason}"));
    for more in reason
        .as_deref()
        .into_iter()
        .chain(health::warning(context, &resource).await?)
    {
        diagnosis.summary += &format!(" {more}");
    }
    Ok(diagnosis)
}

async fn considering_config(
    context: &Context,
    resource: &Resource,
    found: diagnosis::Diagnosis,
) -> Result<diagnosis::Diagnosis> {
    Ok(
        if pending_devices::has_stale_config(context, resource).await? {
            found.with_stale_config()
        } else {
            found
        },
    )
}

/// The subnets of its networks, as far as the caller may see them, that it is not told of. `None` if it is not attached.
async fn unannounced(context: &Context, connection: &Resource) -> Result<Option<Vec<Prefix>>> {
    let owner = resources::routing_instance_of(context.db(), &connection.id).await?;
    let instance = owner
        .as_ref()
        .and_then(|owner| owner.resource.spec.routing_instance());
    let Some(instance) =
        instance.filter(|instance| instance.connections.iter().any(|id| id.0 == connection.id))
    else {
        return Ok(None);
    };
    let networks: Vec<_> = instance
        .networks
        .iter()
        .map(|member| member.network.0.clone())
        .collect();
    let around = resources::neighbours(context.db(), &networks).await?;
    let announced = instance.prefixes();
    let visible = around
        .iter()
        .map(|stored| &stored.resource)
        .filter(|it| context.caller.may(Permission::View, it.target()));
    let blocks = visible
        .filter_map(|resource| resource.spec.subnet())
        .flat_map(|subnet| subnet.blocks.iter().copied());
    let covered = |block: &Prefix| {
        announced
            .iter()
            .any(|prefix| prefix.v4().is_some_and(|prefix| prefix.contains(*block)))
    };
    Ok(Some(blocks.filter(|block| !covered(block)).collect()))
}

/// The reading if it is young enough to be believed, and its time.
async fn recent(context: &Context, id: &ResourceId) -> Result<(Option<LinkState>, Option<Time>)> {
    let stored = readings::get(context.db(), id).await?;
    Ok(stored.map_or((None, None), |stored| {
        (stored.fresh.then_some(stored.state), Some(stored.read_at))
    }))
}

fn trunk_facts<'a>(trunk: &Trunk, reading: &'a Option<LinkState>) -> TrunkFacts<'a> {
    TrunkFacts {
        reading: reading.as_ref(),
        kind: trunk.joint.kind(),
        suspended: trunk.suspension.is_some(),
    }
}

fn show(diagnosis: diagnosis::Diagnosis, read_at: Option<Time>) -> Diagnosis {
    let verdict = match diagnosis.verdict {
        Verdict::Healthy => "HEALTHY",
        Verdict::Broken(_) => "BROKEN",
        Verdict::Unknown => "UNKNOWN",
    };
    let broken_layer = diagnosis.broken_layer();
    Diagnosis {
        verdict: verdict.to_owned(),
        broken_layer,
        summary: diagnosis.summary,
        advice: diagnosis.advice,
        read_at,
    }
}
