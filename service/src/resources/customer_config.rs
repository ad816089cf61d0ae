//! The config for the tenant's own router.

use trunkline_domain::{
    Faults,
    any_prefix::AnyPrefix,
    config::{PRIVATE_MTU, PUBLIC_MTU},
    customer_config::{CustomerLink, KEY_PLACEHOLDER, KeyChoice, Wishes, render},
    resource::Kind,
};
use trunkline_wire::link::{CustomerConfig, CustomerConfigRequest};

use crate::{
    Context, Result, key_reads,
    resources::placed::{self, Placed},
};

pub async fn get(
    context: &Context,
    params: &CustomerConfigRequest,
    kind: Kind,
    id: &str,
) -> Result<CustomerConfig> {
    let Placed {
        resource,
        connection,
        vlan,
        addresses,
        trunk,
        ..
    } = placed::placed(context, kind, id).await?;
    let asked = params;
    let mut faults = Faults::default();
    let platform = faults.require("platform", &asked.platform, "FRR, JUNOS, IOS_XE or EOS");
    let mut prefixes: Vec<_> = asked
        .prefixes
        .iter()
        .filter_map(|text| faults.check("prefixes", AnyPrefix::routable(text)))
        .collect();
    if let Some(public) = connection.public().filter(|_| prefixes.is_empty()) {
        prefixes.extend(public.peer_prefixes.iter().copied().map(AnyPrefix::V4));
    }
    let wishes = Wishes {
        interface: Some(&asked.interface)
            .filter(|name| !name.is_empty())
            .and_then(|name| faults.parse("interface", name)),
        members: asked
            .members
            .iter()
            .filter_map(|name| faults.parse("members", name))
            .collect(),
        prefixes: prefixes.iter().filter_map(|prefix| prefix.v4()).collect(),
        ipv6_prefixes: prefixes.iter().filter_map(|prefix| prefix.v6()).collect(),
    };
    let platform = faults.finish(platform)?;

    let opened = key_reads::reveal_key(context, &resource).await?;
    let key = match (&opened, &connection.key) {
        (Some(key), _) => KeyChoice::Real(key),
        (None, Some(_)) => KeyChoice::Placeholder,
        (None, None) => KeyChoice::None,
    };
    let link = CustomerLink {
        trunk: trunk.joint.kind(),
        vlan,
        mtu: if connection.public().is_some() {
            PUBLIC_MTU
        } else {
            PRIVATE_MTU
        },
        ipv4: addresses,
        ipv6: connection.ipv6,
        peer_asn: connection.peer_asn,
        cloud_asn: context.store().require_inventory(context.db()).await?.asn,
        key,
        wishes,
    };
    let key_placeholder = if matches!(key, KeyChoice::Placeholder) {
        KEY_PLACEHOLDER
    } else {
        ""
    }
    .to_owned();
    Ok(CustomerConfig {
        config: render(platform, &link),
        key_placeholder,
    })
}
