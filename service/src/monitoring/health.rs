//! Shows how a link is doing, as monapp last read it. The server itself never talks to a device.

use trunkline_domain::{
    resource::{Connection, Joint, Kind, Resource},
    telemetry::LinkState,
};
use trunkline_entities::{
    monitoring::readings,
    resources::{self, drains},
};
use trunkline_wire::health::{Health, TrafficPoint};
use trunkline_workflows::accept::redundancy;

use crate::{Context, Result, gateway, pending_devices, visible};

/// Returns the state and the recent traffic of a trunk or connection that the caller may see.
pub async fn get(context: &Context, kind: Kind, id: &str) -> Result<Health> {
    let resource = visible::resource(context, kind, id).await?.resource;
    let mut health = Health::default();
    let mut state = LinkState::default();
    if let Some(stored) = readings::get(context.db(), &resource.id).await? {
        health.read_at = Some(stored.read_at);
        health.traffic = stored
            .traffic
            .into_iter()
            .map(|(time, traffic)| TrafficPoint { time, traffic })
            .collect();
        if stored.fresh {
            state = stored.state;
        }
    }
    if let Some(connection) = resource.spec.connection() {
        // There is no `..` here, so that a new field does not compile until it is handled.
        let Connection {
            trunk,
            ipv6,
            vlan: _,
            addresses: _,
            handoff: _,
            peer_asn: _,
            key: _,
            access: _,
            failover_until: _,
            mtu: _,
            bandwidth_limit: _,
            bgp_options,
            failover_needs_other_path: _,
        } = connection;
        health.prefix_limit = (!bgp_options.disabled).then(|| bgp_options.max_prefixes());
        health.gateway_up = state.reaches_gateway(ipv6.is_some());
        health.handoff_built = gateway::is_built(context, &resource.id).await?;
        // The edge's own link stays up when the tenant's fibre is cut.
        let trunk = readings::get(context.db(), &trunk.0).await?;
        if trunk.is_some_and(|trunk| trunk.fresh && trunk.state.link_up == Some(false)) {
            state.link_up = Some(false);
        }
        health.warning = warning(context, &resource)
            .await?
            .unwrap_or_default()
            .to_owned();
    }
    let missed = pending_devices::missed_changes(context, &resource).await?;
    let devices = missed.into_iter().map(|change| change.device).collect();
    health.pending_devices = pending_devices::show_pending(context, devices).await?;
    if let Some(Joint::Lag { size, .. }) = resource.spec.trunk().map(|trunk| &trunk.joint) {
        health.lag_members = Some((*size).into());
    }
    if let Some(session) = state.session {
        let age = session
            .age_seconds
            .map(|seconds| std::time::Duration::from_secs(seconds.into()));
        health.bgp_established_at = health.read_at.zip(age).map(|(read_at, age)| read_at - age);
        health.bgp_state = Some(session.state);
        health.bgp_last_reason = session.last_reason.unwrap_or_default();
        health.prefixes_received = session.prefixes_received;
        health.prefixes_advertised = session.prefixes_advertised;
        health.bfd_up = session.bfd_up;
    }
    if let Some(session) = state.ipv6_session {
        health.ipv6_bgp_state = Some(session.state);
        health.ipv6_prefixes_received = session.prefixes_received;
        health.ipv6_prefixes_advertised = session.prefixes_advertised;
    }
    let link_state = state
        .link_up
        .map_or("UNKNOWN", |up| if up { "UP" } else { "DOWN" })
        .to_owned();
    Ok(Health {
        link_state,
        lag_members_up: state.lag_members_up,
        light: state.light,
        ..health
    })
}

/// Returns a warning about a connection that its readings do not show: its failover test has no
/// other path, or a maintenance has drained it.
pub(crate) async fn warning(
    context: &Context,
    resource: &Resource,
) -> Result<Option<&'static str>> {
    let db = context.db();
    let Some(connection) = resource.spec.connection() else {
        return Ok(None);
    };
    if connection.failover_until.is_some() {
        let inventory = context.require_inventory().await?;
        return Ok(redundancy::why_no_other_path(db, &inventory, resource).await?);
    }
    let drained = drains::drained_sites(db).await?;
    if drained.is_empty() {
        return Ok(None);
    }
    let inventory = context.require_inventory().await?;
    let trunk = resources::get(db, &connection.trunk.0).await?;
    let placement = trunk.and_then(|trunk| trunk.resource.spec.trunk()?.placement.clone());
    let is_drained = placement.is_some_and(|placement| {
        drained
            .iter()
            .any(|site| site.covers(&inventory, &placement))
    });
    Ok(is_drained.then_some("It is drained for a maintenance, so traffic takes any other path."))
}
