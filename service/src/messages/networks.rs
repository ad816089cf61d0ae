//! Converts between networks and subnets and their messages.

use std::collections::HashSet;

use trunkline_domain::{
    Faults, Reason,
    net::Prefix,
    resource::{self, Kind, Resource, Spec},
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{resource::Header, vpc::*};

use crate::messages::collection::{Collection, View, read_id, read_prefixes};

pub struct Networks;
pub struct Subnets;

impl Collection for Networks {
    const KIND: Kind = Kind::Network;
    type Message = Network;
    type List = NetworkList;

    fn show(header: Header, resource: &Resource, _: &View) -> Network {
        let external_id = resource.spec.external_id().map(ToString::to_string);
        Network {
            header,
            external_id: external_id.unwrap_or_default(),
        }
    }

    fn read(message: &Network, _: Option<&Spec>, _: &Cipher, faults: &mut Faults) -> Spec {
        Spec::Network(resource::Network::read(
            "externalId",
            &message.external_id,
            faults,
        ))
    }
}

impl Collection for Subnets {
    const KIND: Kind = Kind::Subnet;
    const IMMUTABLE: &[&str] = &["networkId", "zoneId"];
    type Message = Subnet;
    type List = SubnetList;

    fn show(header: Header, resource: &Resource, _: &View) -> Subnet {
        let Some(subnet) = resource.spec.subnet() else {
            return Subnet::default();
        };
        let v4_cidr_blocks = subnet.blocks.iter().map(ToString::to_string).collect();
        Subnet {
            header,
            network_id: subnet.network.to_string(),
            zone_id: subnet.zone.to_string(),
            v4_cidr_blocks,
            ..Subnet::default()
        }
    }

    fn read(message: &Subnet, _: Option<&Spec>, _: &Cipher, faults: &mut Faults) -> Spec {
        match message.v4_cidr_blocks.len() {
            0 => faults.missing("v4CidrBlocks", "at least one prefix, such as 10.128.0.0/24"),
            1..=100 => {}
            count => faults.add(
                "v4CidrBlocks",
                Reason::TooLarge,
                format!("There are {count} blocks. Use at most 100."),
            ),
        }
        let field = |i| format!("v4CidrBlocks[{i}]");
        let blocks = read_prefixes(
            message.v4_cidr_blocks.iter().take(100),
            field,
            Prefix::routable,
            &mut HashSet::new(),
            faults,
        );
        for (i, block) in blocks.iter().enumerate() {
            if let Some(earlier) = blocks[..i].iter().find(|earlier| earlier.overlaps(*block)) {
                faults.add(
                    field(i),
                    Reason::PrefixConflict,
                    format!("{block} overlaps {earlier}. Use blocks that do not overlap."),
                );
            }
        }
        if !message.route_table_id.is_empty() {
            faults.add(
                "routeTableId",
                Reason::UnknownReference,
                "Trunkline has no route tables. Leave this out.",
            );
        }
        let network = read_id(
            "networkId",
            &message.network_id,
            "the id of a network",
            faults,
        );
        Spec::Subnet(resource::Subnet {
            network,
            zone: read_id("zoneId", &message.zone_id, "the id of a zone", faults),
            blocks,
        })
    }
}
