//! Renders the config for the tenant's own router.

use std::collections::BTreeSet;

use trunkline_domain::{
    Faults, Reason,
    any_prefix::AnyPrefix,
    customer_config::{CustomerLink, KEY_PLACEHOLDER, KeyChoice, TenantSettings, render},
    net::Prefix,
    resource::{Connection, Kind, Resource},
};
use trunkline_entities::resources::relations;
use trunkline_wire::link::{CustomerConfig, CustomerConfigRequest};

use crate::{Context, Result, key_reads, resources::placed::PlacedConnection};

/// Renders the tenant's end of a connection that the caller may see. The config has a placeholder
/// for the BGP key unless the caller has `ViewSecrets`.
pub async fn get(
    context: &Context,
    params: &CustomerConfigRequest,
    kind: Kind,
    id: &str,
) -> Result<CustomerConfig> {
    let PlacedConnection {
        resource,
        connection,
        vlan,
        addresses,
        trunk_resource: _,
        trunk,
    } = PlacedConnection::load(context, kind, id).await?;
    // There is no `..` here, so that a new field does not compile until it is handled.
    let Connection {
        trunk: _,
        // `PlacedConnection` has these two, as values that are known to exist.
        vlan: _,
        addresses: _,
        handoff: _,
        peer_asn,
        key: sealed_key,
        access: _,
        ipv6,
        failover_until: _,
        mtu: _,
        bandwidth_limit: _,
        bgp_options,
        failover_needs_other_path: _,
    } = &connection;
    let CustomerConfigRequest {
        platform,
        interface,
        members,
        prefixes,
    } = params;
    let mut faults = Faults::default();
    let platform = faults.require("platform", platform, "FRR, JUNOS, IOS_XE, IOS_XR or EOS");
    let mut prefixes: Vec<_> = prefixes
        .iter()
        .filter_map(|text| faults.check("prefixes", AnyPrefix::routable(text)))
        .collect();
    if let Some(prefix) = prefixes.iter().find_map(|prefix| prefix.v6())
        && ipv6.is_none()
    {
        let advice = format!(
            "{prefix} is IPv6, and this connection has no IPv6 peering. Add one, or leave the prefix out."
        );
        faults.add("prefixes", Reason::InvalidPrefix, advice);
    }
    if let Some(public) = connection.public().filter(|_| prefixes.is_empty()) {
        prefixes.extend(public.peer_prefixes.iter().copied().map(AnyPrefix::V4));
    }
    let wishes = TenantSettings {
        interface: Some(interface)
            .filter(|name| !name.is_empty())
            .and_then(|name| faults.parse("interface", name)),
        members: members
            .iter()
            .filter_map(|name| faults.parse("members", name))
            .collect(),
        prefixes: prefixes.iter().filter_map(|prefix| prefix.v4()).collect(),
        ipv6_prefixes: prefixes.iter().filter_map(|prefix| prefix.v6()).collect(),
    };
    let platform = faults.finish(platform)?;

    let revealed_key = key_reads::reveal_key(context, &resource).await?;
    let key = match (&revealed_key, sealed_key) {
        (Some(key), _) => KeyChoice::Real(key),
        (None, Some(_)) => KeyChoice::Placeholder,
        (None, None) => KeyChoice::None,
    };
    let link = CustomerLink {
        trunk: trunk.joint.kind(),
        vlan,
        mtu: connection.packet_size(),
        ipv4: addresses,
        ipv6: *ipv6,
        peer_asn: *peer_asn,
        cloud_asn: bgp_options.shown_asn(context.require_inventory().await?.asn),
        options: *bgp_options,
        cloud_prefixes: match bgp_options.disabled {
            true => cloud_prefixes(context, &resource, &connection).await?,
            false => BTreeSet::new(),
        },
        key,
        settings: wishes,
    };
    let key_placeholder = match key {
        KeyChoice::Placeholder => KEY_PLACEHOLDER.to_owned(),
        _ => String::new(),
    };
    Ok(CustomerConfig {
        config: render(platform, &link),
        key_placeholder,
    })
}

/// Returns the IPv4 prefixes that the connection reaches.
async fn cloud_prefixes(
    context: &Context,
    resource: &Resource,
    connection: &Connection,
) -> Result<BTreeSet<Prefix>> {
    if let Some(public) = connection.public() {
        let inventory = context.require_inventory().await?;
        let services = inventory.services.iter();
        let reached = services.filter(|it| public.services.contains(&it.service_type));
        return Ok(reached.flat_map(|it| it.prefixes.clone()).collect());
    }
    let stored = relations::routing_instance_of(context.db(), &resource.id).await?;
    let instance = stored
        .as_ref()
        .and_then(|it| it.resource.spec.routing_instance());
    let prefixes = instance
        .into_iter()
        .flat_map(|instance| instance.prefixes());
    Ok(prefixes.filter_map(AnyPrefix::v4).collect())
}
