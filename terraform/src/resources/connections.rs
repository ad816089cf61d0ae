//! Private and public connections. The API changes all that they have in place.

use async_trait::async_trait;
use serde_json::Value as Json;
use trunkline_domain::resource::Kind;
use trunkline_wire::cic::{PrivateConnection, PublicConnection};

use super::{
    Change, bgp_key,
    collection::{Collection, Rules, schema_of},
};
use crate::{
    api::Api,
    diagnostic::Diagnostic,
    schema::{Attribute, Presence, Schema},
    spelling::Spelling,
    state,
    value::Value,
};

const IPV4_ADDRESSES: &[&str] = &[
    "ipv4_peering.peering_subnet",
    "ipv4_peering.peer_ip",
    "ipv4_peering.cloud_ip",
];
const IPV6_ADDRESSES: &[&str] = &[
    "ipv6_peering.peering_subnet",
    "ipv6_peering.peer_ip",
    "ipv6_peering.cloud_ip",
];
const PEER_ASN: &str = "ipv4_peering.peer_bgp_asn";

/// What the server sets anew, each with an attribute whose change makes it do so.
const CONSEQUENCES: &[(&str, &str)] = &[
    ("ipv4_peering.cloud_bgp_asn", "bgp_options.local_asn"),
    ("ipv4_peering.cloud_bgp_asn", "bgp_options.disabled"),
    ("ipv4_nat_addresses", "ipv4_nat_address_count"),
];

pub struct Connections;

pub fn private() -> Collection<Connections> {
    let schema = shared_schema(schema_of::<PrivateConnection>())
        .with(Presence::Optional, &["ipv6_peering"])
        .with(Presence::Required, IPV6_ADDRESSES)
        .spelled(&Spelling::Address, IPV6_ADDRESSES);
    Collection {
        kind: Kind::PrivateConnection,
        schema,
        immutable: &[],
        rules: Connections,
    }
}

pub fn public() -> Collection<Connections> {
    let schema = shared_schema(schema_of::<PublicConnection>())
        .with(Presence::Required, &["ipv4_allowed_service_types"])
        .spelled(&Spelling::Address, &["ipv4_peer_announced_prefixes"]);
    Collection {
        kind: Kind::PublicConnection,
        schema,
        immutable: &[],
        rules: Connections,
    }
}

fn shared_schema(schema: Schema) -> Schema {
    let folder = "Left out, a new connection goes into its trunk's folder. A change moves it.";
    bgp_key::add_attributes(schema)
        .and(Attribute::text("folder_id", Presence::Kept, folder))
        .with(
            Presence::Required,
            &[
                "trunk_connection_id",
                "ipv4_peering",
                "ipv4_static_routes.prefix",
            ],
        )
        .with(Presence::Kept, &["vlan_id"])
        .with(Presence::Kept, IPV4_ADDRESSES)
        .spelled(&Spelling::Address, IPV4_ADDRESSES)
        .spelled(&Spelling::Address, &["ipv4_static_routes.prefix"])
}

#[async_trait]
impl Rules for Connections {
    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let mut faults = bgp_key::validate(config);
        // The API would drop the second of each pair, and every plan would then bring it back.
        for (flag, other) in [("untagged", "vlan_id"), ("bgp_options.disabled", PEER_ASN)] {
            let value = config.at(other);
            if *config.at(flag) == Value::Flag(true)
                && !matches!(value, Value::Null | Value::Unknown)
                && value.as_text() != Some("")
            {
                let detail = format!("Leave this out while {flag} is true.");
                faults.push(Diagnostic::error("Conflicting attributes", detail).at(other));
            }
        }
        faults
    }

    fn plan_update(&self, schema: &Schema, prior: &Value, planned: &mut Value) -> Vec<Diagnostic> {
        let changed = state::changed_paths(schema, prior, planned);
        for (consequence, cause) in CONSEQUENCES {
            let has_changed = changed.iter().any(|path| state::is_within(cause, path));
            if has_changed && *planned.at(consequence) == *prior.at(consequence) {
                planned.set(consequence, Value::Unknown);
            }
        }
        // A tag that the configuration leaves out is given up, or allotted.
        if planned["untagged"] != prior["untagged"] && planned["vlan_id"] == prior["vlan_id"] {
            planned.set("vlan_id", Value::Unknown);
        }
        bgp_key::plan_update(prior, planned)
    }

    fn with_secrets(&self, change: Change) -> (Value, Value) {
        bgp_key::in_one_field(change)
    }

    fn complete_message(&self, message: Json) -> Json {
        bgp_key::hide(message)
    }

    async fn finish_read(&self, api: &Api, path: &str, prior: &Value, state: &mut Value) {
        bgp_key::refresh(api, path, prior, state).await;
    }
}
