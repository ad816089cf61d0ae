//! Routing instances, and the networks and subnets that they announce.

use serde_json::json;
use trunkline_domain::resource::Kind;
use trunkline_wire::{
    router::RoutingInstance,
    vpc::{Network, Subnet},
};

use super::collection::{Collection, Rules, Update, schema_of};
use crate::{schema::Presence, spelling::Spelling};

pub struct Subnets;

pub fn instances() -> Collection<()> {
    let schema = schema_of::<RoutingInstance>()
        .without("vpc_info.external_id")
        .with(
            Presence::Required,
            &[
                "vpc_info.vpc_network_id",
                "vpc_info.az_infos.manual_info",
                "vpc_info.az_infos.manual_info.az_id",
                "cic_private_connection_info.cic_private_connection_id",
            ],
        )
        .spelled(
            &Spelling::Address,
            &["vpc_info.az_infos.manual_info.prefixes"],
        )
        .edit("cic_private_connection_info", |attribute| {
            attribute.presence = Presence::Kept;
            "All its connections. Leave this out if attachments add them."
                .clone_into(&mut attribute.description);
        });
    Collection {
        kind: Kind::RoutingInstance,
        schema,
        immutable: &[],
        rules: (),
    }
}

pub fn networks() -> Collection<()> {
    let schema = schema_of::<Network>()
        .described("One of the cloud's networks, which a routing instance can reach.")
        .spelled(&Spelling::Trimmed, &["external_id"]);
    Collection {
        kind: Kind::Network,
        schema,
        immutable: &[],
        rules: (),
    }
}

pub fn subnets() -> Collection<Subnets> {
    let schema = schema_of::<Subnet>()
        .described("Address blocks of a network in one zone.")
        .without("route_table_id")
        .with(
            Presence::Required,
            &["network_id", "zone_id", "v4_cidr_blocks"],
        )
        .spelled(&Spelling::Address, &["v4_cidr_blocks"]);
    Collection {
        kind: Kind::Subnet,
        schema,
        immutable: &["network_id"],
        rules: Subnets,
    }
}

impl Rules for Subnets {
    fn use_own_methods(&self, update: &mut Update) {
        if update.take("zone_id") {
            let body = json!({"destinationZoneId": update.planned["zone_id"].text()});
            update
                .last
                .push(update.method("relocate", body).blaming("zone_id"));
        }
    }
}
