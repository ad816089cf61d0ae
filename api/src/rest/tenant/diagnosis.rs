//! `:diagnose` names a link's first broken layer, from monapp's last readings.

use poem_openapi::{OpenApi, param::Path};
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

use super::placed::Placed;
use crate::{
    Tag,
    http::{Call, Json, Reply, Result, found},
};

pub struct Diagnoses;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl Diagnoses {
    /// Name what is wrong with a trunk, and what to do
    #[oai(
        path = "/trunkConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnoseTrunkConnection"
    )]
    async fn trunk(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        let resource = call.load(Kind::Trunk, &id).await?.resource;
        let trunk = found("trunk", &id, resource.spec.trunk())?;
        let (reading, read_at) = recent(&call, &resource.id).await?;
        let diagnosis = diagnose_trunk(&trunk_facts(trunk, &reading));
        Ok(Json(show(
            considering_config(&call, &resource, diagnosis).await?,
            read_at,
        )))
    }

    /// Name the first broken layer of a private connection, and what to do
    #[oai(
        path = "/privateConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnosePrivateConnection"
    )]
    async fn private(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        connection(&call, Kind::PrivateConnection, &id).await
    }

    /// Name the first broken layer of a public connection, and what to do
    #[oai(
        path = "/publicConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnosePublicConnection"
    )]
    async fn public(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        connection(&call, Kind::PublicConnection, &id).await
    }
}

async fn connection(call: &Call, kind: Kind, id: &str) -> Reply<Diagnosis> {
    let Placed {
        resource,
        connection,
        vlan,
        addresses,
        trunk,
        ..
    } = call.placed(kind, id).await?;
    let (reading, read_at) = recent(call, &resource.id).await?;
    let (of_trunk, _) = recent(call, &connection.trunk.0).await?;
    let unannounced = unannounced(call, &resource).await?;
    let facts = ConnectionFacts {
        trunk: trunk_facts(&trunk, &of_trunk),
        reading: reading.as_ref(),
        failover_test: connection.failover_until.is_some(),
        vlan,
        ipv4: addresses,
        ipv6: connection.ipv6,
        peer_asn: connection.peer_asn,
        cloud_asn: call.store().require_inventory(call.db()).await?.asn,
        has_key: connection.key.is_some(),
        has_static_routes: connection.is_routed_without_bgp(),
        routing: match &unannounced {
            _ if connection.public().is_some() => Routing::Public,
            Some(unannounced) => Routing::Attached { unannounced },
            None => Routing::Detached,
        },
    };
    let mut diagnosis = show(
        considering_config(call, &resource, diagnose_connection(&facts)).await?,
        read_at,
    );
    let reason = trunk
        .suspension
        .as_ref()
        .map(|reason| format!("The reason given: {reason}"));
    for more in reason
        .as_deref()
        .into_iter()
        .chain(super::health::warning(call, &resource).await?)
    {
        diagnosis.summary += &format!(" {more}");
    }
    Ok(Json(diagnosis))
}

async fn considering_config(
    call: &Call,
    resource: &Resource,
    found: diagnosis::Diagnosis,
) -> Result<diagnosis::Diagnosis> {
    Ok(if call.has_stale_config(resource).await? {
        found.with_stale_config()
    } else {
        found
    })
}

/// The subnets of its networks, as far as the caller may see them, that it is not told of. `None` if it is not attached.
async fn unannounced(call: &Call, connection: &Resource) -> Result<Option<Vec<Prefix>>> {
    let owner = resources::routing_instance_of(call.db(), &connection.id).await?;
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
    let around = resources::neighbours(call.db(), &networks).await?;
    let announced = instance.prefixes();
    let visible = around
        .iter()
        .map(|stored| &stored.resource)
        .filter(|it| call.caller.may(Permission::View, it.target()));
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
async fn recent(call: &Call, id: &ResourceId) -> Result<(Option<LinkState>, Option<Time>)> {
    let stored = readings::get(call.db(), id).await?;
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
