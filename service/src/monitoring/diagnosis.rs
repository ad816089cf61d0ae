//! Names a link's first broken layer, from monapp's last readings.

use trunkline_domain::{
    Time,
    diagnosis::{
        self, ConnectionFacts, Routing, TrunkFacts, Verdict, diagnose_connection, diagnose_trunk,
    },
    id::ResourceId,
    net::Prefix,
    resource::{Connection, Kind, Resource, Trunk},
    telemetry::LinkState,
};
use trunkline_entities::{monitoring::readings, resources::relations};
use trunkline_wire::link::Diagnosis;

use super::health;
use crate::{
    Context, Result, pending_devices, request::or_not_found, resources::placed::PlacedConnection,
    visible,
};

/// Says what is wrong with a trunk that the caller may see, and what to do about it.
pub async fn of_trunk(context: &Context, id: &str) -> Result<Diagnosis> {
    let resource = visible::resource(context, Kind::Trunk, id).await?.resource;
    let trunk = or_not_found("trunk", id, resource.spec.trunk())?;
    let (reading, read_at) = last_reading(context, &resource.id).await?;
    let diagnosis = diagnose_trunk(&trunk_facts(trunk, &reading));
    let diagnosis = note_stale_config(context, &resource, diagnosis).await?;
    Ok(show(diagnosis, read_at))
}

/// Names the first broken layer of a connection that the caller may see, and says what to do about
/// it.
pub async fn of_connection(context: &Context, kind: Kind, id: &str) -> Result<Diagnosis> {
    let PlacedConnection {
        resource,
        connection,
        vlan,
        addresses,
        trunk,
        ..
    } = PlacedConnection::load(context, kind, id).await?;
    let (reading, read_at) = last_reading(context, &resource.id).await?;
    let (trunk_reading, _) = last_reading(context, &connection.trunk.0).await?;
    let unannounced = unannounced_blocks(context, &resource).await?;
    // There is no `..` here, so that a new field does not compile until it is handled.
    let Connection {
        ipv6,
        peer_asn,
        key,
        failover_until,
        trunk: _,
        vlan: _,
        addresses: _,
        handoff: _,
        access: _,
        mtu: _,
        bandwidth_limit: _,
        bgp_options,
        failover_needs_other_path: _,
    } = &connection;
    let facts = ConnectionFacts {
        trunk: trunk_facts(&trunk, &trunk_reading),
        reading: reading.as_ref(),
        failover_test: failover_until.is_some(),
        vlan,
        ipv4: addresses,
        ipv6: *ipv6,
        peer_asn: *peer_asn,
        cloud_asn: bgp_options.shown_asn(context.require_inventory().await?.asn),
        options: *bgp_options,
        has_key: key.is_some(),
        has_static_routes: connection.is_routed_without_bgp(),
        routing: match &unannounced {
            _ if connection.public().is_some() => Routing::Public,
            Some(unannounced) => Routing::Attached { unannounced },
            None => Routing::Detached,
        },
    };
    let diagnosis = note_stale_config(context, &resource, diagnose_connection(&facts)).await?;
    let mut diagnosis = show(diagnosis, read_at);
    if let Some(reason) = &trunk.suspension {
        diagnosis.summary += &format!(" The reason given: {reason}");
    }
    if crate::gateway::is_built(context, &resource.id).await? == Some(false) {
        diagnosis.summary +=
            " The cloud's gateway has not confirmed yet that its side is built as ordered.";
    }
    if let Some(warning) = health::warning(context, &resource).await? {
        diagnosis.summary += &format!(" {warning}");
    }
    Ok(diagnosis)
}

/// Amends a diagnosis if one of the link's devices lacks a change.
async fn note_stale_config(
    context: &Context,
    resource: &Resource,
    diagnosis: diagnosis::Diagnosis,
) -> Result<diagnosis::Diagnosis> {
    if pending_devices::has_stale_config(context, resource).await? {
        Ok(diagnosis.with_stale_config())
    } else {
        Ok(diagnosis)
    }
}

/// Returns the subnet blocks that the connection's routing instance does not announce, among those
/// of its networks that the caller may see. Returns `None` if the connection is in no routing
/// instance.
async fn unannounced_blocks(
    context: &Context,
    connection: &Resource,
) -> Result<Option<Vec<Prefix>>> {
    let owner = relations::routing_instance_of(context.db(), &connection.id).await?;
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
    let neighbours = relations::neighbours(context.db(), &networks).await?;
    let announced = instance.prefixes();
    let visible = neighbours
        .iter()
        .map(|stored| &stored.resource)
        .filter(|resource| context.may_view(resource));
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

/// Returns a link's last reading if it is recent enough to trust, and its time in any case.
async fn last_reading(
    context: &Context,
    id: &ResourceId,
) -> Result<(Option<LinkState>, Option<Time>)> {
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
