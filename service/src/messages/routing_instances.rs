//! Converts between a routing instance and its message.

use std::collections::HashSet;

use trunkline_domain::{
    Faults, Reason,
    any_prefix::AnyPrefix,
    id::{ConnectionId, NetworkId, ZoneId},
    resource::{self, Kind, Resource, Spec},
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{resource::Header, router::*};

use crate::messages::collection::{Collection, View, read_id, read_prefixes};

pub struct RoutingInstances;

impl Collection for RoutingInstances {
    const KIND: Kind = Kind::RoutingInstance;
    type Message = RoutingInstance;
    type List = RoutingInstanceList;

    fn show(header: Header, resource: &Resource, _: &View) -> RoutingInstance {
        let Some(instance) = resource.spec.routing_instance() else {
            return RoutingInstance::default();
        };
        let connection = |id: &ConnectionId| ConnectionInfo {
            cic_private_connection_id: id.to_string(),
        };
        RoutingInstance {
            header,
            deletion_protection: resource.deletion_protection,
            vpc_info: vpc_info(instance),
            cic_private_connection_info: instance.connections.iter().map(connection).collect(),
        }
    }

    fn read(message: &RoutingInstance, _: Option<&Spec>, _: &Cipher, faults: &mut Faults) -> Spec {
        let mut instance = resource::RoutingInstance::default();
        let mut prefixes = HashSet::new();
        let mut ids = HashSet::new();
        let mut read_member = |field: String, text: &str, what: &str, faults: &mut Faults| {
            let id = read_id(&field, text, what, faults);
            if !ids.insert(text.to_owned()) {
                faults.add(
                    field,
                    Reason::Duplicate,
                    format!("{id} is listed already. List it once."),
                );
            }
            id
        };
        for (n, info) in message.vpc_info.iter().enumerate() {
            let network = NetworkId(read_member(
                format!("vpcInfo[{n}].vpcNetworkId"),
                &info.vpc_network_id,
                "the id of a network",
                faults,
            ));
            let zone = |(z, zone): (usize, &AzInfo)| {
                let path = format!("vpcInfo[{n}].azInfos[{z}].manualInfo");
                read_zone(
                    &path,
                    &zone.manual_info.clone().unwrap_or_default(),
                    &mut prefixes,
                    faults,
                )
            };
            instance.networks.push(resource::NetworkPrefixes {
                network,
                zones: info.az_infos.iter().enumerate().map(zone).collect(),
            });
        }
        for (i, info) in message.cic_private_connection_info.iter().enumerate() {
            let field = format!("cicPrivateConnectionInfo[{i}].cicPrivateConnectionId");
            instance.connections.push(ConnectionId(read_member(
                field,
                &info.cic_private_connection_id,
                "the id of a private connection",
                faults,
            )));
        }
        Spec::RoutingInstance(instance)
    }
}

pub(crate) fn vpc_info(instance: &resource::RoutingInstance) -> Vec<VpcInfo> {
    let zone = |(zone, prefixes): &(ZoneId, Vec<AnyPrefix>)| AzInfo {
        manual_info: Some(ZonePrefixes {
            az_id: zone.to_string(),
            prefixes: prefixes.iter().map(ToString::to_string).collect(),
        }),
    };
    let network = |member: &resource::NetworkPrefixes| VpcInfo {
        vpc_network_id: member.network.to_string(),
        external_id: String::new(),
        az_infos: member.zones.iter().map(zone).collect(),
    };
    instance.networks.iter().map(network).collect()
}

/// Parses a zone and its prefixes. `path` is the zone's place in the request, for naming faults.
pub(crate) fn read_zone(
    path: &str,
    zone: &ZonePrefixes,
    seen: &mut HashSet<AnyPrefix>,
    faults: &mut Faults,
) -> (ZoneId, Vec<AnyPrefix>) {
    let prefixes = read_prefixes(
        &zone.prefixes,
        |p| format!("{path}.prefixes[{p}]"),
        AnyPrefix::routable,
        seen,
        faults,
    );
    let field = format!("{path}.azId");
    let zone_id = read_id(&field, &zone.az_id, "the id of a zone", faults);
    (zone_id, prefixes)
}
