//! The config for the tenant's own router.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults,
    any_prefix::AnyPrefix,
    config::{PRIVATE_MTU, PUBLIC_MTU},
    customer_config::{CustomerLink, KEY_PLACEHOLDER, KeyChoice, Wishes, render},
    resource::Kind,
};
use trunkline_wire::link::{CustomerConfig, CustomerConfigRequest};

use super::placed::Placed;
use crate::{
    Tag,
    http::{Call, Json, Reply},
};

pub struct CustomerConfigs;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl CustomerConfigs {
    /// Get the config for the tenant's own end of a private connection
    #[oai(
        path = "/privateConnections/:id/customerConfig",
        method = "get",
        operation_id = "getPrivateCustomerConfig"
    )]
    async fn private(
        &self,
        call: Call<CustomerConfigRequest>,
        id: Path<String>,
    ) -> Reply<CustomerConfig> {
        config(&call, Kind::PrivateConnection, &id).await
    }

    /// Get the config for the tenant's own end of a public connection
    #[oai(
        path = "/publicConnections/:id/customerConfig",
        method = "get",
        operation_id = "getPublicCustomerConfig"
    )]
    async fn public(
        &self,
        call: Call<CustomerConfigRequest>,
        id: Path<String>,
    ) -> Reply<CustomerConfig> {
        config(&call, Kind::PublicConnection, &id).await
    }
}

async fn config(call: &Call<CustomerConfigRequest>, kind: Kind, id: &str) -> Reply<CustomerConfig> {
    let Placed {
        resource,
        connection,
        vlan,
        addresses,
        trunk,
        ..
    } = call.placed(kind, id).await?;
    let asked = &call.params;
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

    let opened = call.reveal_key(&resource).await?;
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
        cloud_asn: call.store().require_inventory(call.db()).await?.asn,
        key,
        wishes,
    };
    let key_placeholder = if matches!(key, KeyChoice::Placeholder) {
        KEY_PLACEHOLDER
    } else {
        ""
    }
    .to_owned();
    Ok(Json(CustomerConfig {
        config: render(platform, &link),
        key_placeholder,
    }))
}
